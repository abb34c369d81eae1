from fastbandit_core.models.posterior cimport Posterior


# Return the log probability that each listed arm is the best, with a small relative error however
# far into the tail. It is meant for a leader whose probability is nearly 1, and the entry at the
# position `leader` is -inf.
cdef log_rival_probabilities(
    Posterior posterior, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader, double sign
)
