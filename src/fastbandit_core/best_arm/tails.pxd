from fastbandit_core.models.posterior cimport Posterior


# The log of the chance that each listed arm is the best, with a small relative error however far
# into the tail. The place `leader` gets -inf: this is for when that arm's chance is nearly 1.
cdef log_chances_of_rivals(
    Posterior posterior, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader, double sign
)
