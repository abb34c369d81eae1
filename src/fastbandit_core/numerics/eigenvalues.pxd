# This returns an upper bound on the largest eigenvalue of V^T V, which is at most n^(1/8) times too
# high. V has n rows, padded to `width`. It and `work` have room for width x width numbers, and both
# are overwritten.
cdef double eigenvalue_bound(double *V, Py_ssize_t n, Py_ssize_t width, double *work) noexcept nogil
