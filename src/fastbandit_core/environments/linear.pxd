from fastbandit_core.rng cimport Rng


# This draws a point uniformly from the unit sphere.
cdef void draw_unit(Rng *rng, Py_ssize_t dim, double *out) noexcept nogil
