from libc.stdint cimport uint64_t


cdef extern from "kernels.h" nogil:
    enum:
        STREAMS
        BLOCK

    ctypedef struct Generators:
        uint64_t words[4][STREAMS]

    ctypedef struct GammaTrials:
        double normals[BLOCK]
        double uniforms[BLOCK]
        double sure_offsets[BLOCK]

    ctypedef struct Kernels:
        void (*uniforms)(Generators *generators, double *out) noexcept nogil
        void (*exponentials)(Generators *generators, double *out) noexcept nogil
        void (*normals)(Generators *generators, double *out) noexcept nogil
        void (*gamma_trials)(Generators *generators, GammaTrials *out) noexcept nogil
        double (*dot)(const double *a, const double *b, Py_ssize_t n) noexcept nogil


cdef Kernels kernels  # those of the instruction set chosen at import
