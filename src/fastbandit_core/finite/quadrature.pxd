from fastbandit_core.models.posterior cimport NODES, Posterior


# `integrate_panels` gives these columns. The first NODES integrate from the top to each node.
cdef enum:
    WHOLE = NODES          # This column integrates over the whole panel.
    TOP_TERMS = NODES + 1  # These two give the highest Legendre coefficients.
    COLUMNS = NODES + 8


# Set out[i] to the posterior probability that arms[i] has the highest mean of the n listed, or the
# lowest if sign is -1. The absolute error is about 1e-9.
cdef int probabilities_best(
    Posterior posterior, const Py_ssize_t *arms, Py_ssize_t n, double sign, double *out
) except -1

# Return panels that would integrate those with room to spare, as an origin and a list of edges.
# An edge is a depth: sign times its distance below the origin, on the scale of `Posterior.peak`.
cdef tuple panel_edges(Posterior posterior, const Py_ssize_t *arms, Py_ssize_t n, double sign)
# Return the Gauss-Legendre nodes on [0, 1], and for each the weights that give a function's
# integral and its two highest Legendre coefficients.
cdef tuple panel_rule()
# Turn the NODES values on each of n panels of width 1 into its COLUMNS sums.
cdef void integrate_panels(const double *values, Py_ssize_t n, double *sums) noexcept nogil
