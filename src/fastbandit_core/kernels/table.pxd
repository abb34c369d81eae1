cdef extern from "kernels.h" nogil:
    ctypedef struct Kernels:
        double (*dot)(const double *a, const double *b, Py_ssize_t n) noexcept nogil


cdef Kernels kernels  # those of the instruction set chosen at import
