from fastbandit_core.rng cimport Rng


cdef void draw_unit(Rng *rng, Py_ssize_t dim, double *out) noexcept nogil
