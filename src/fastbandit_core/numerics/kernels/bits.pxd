from libc.stdint cimport uint64_t
from libc.string cimport memcpy


cdef inline uint64_t bits(double x) noexcept nogil:
    """Tests on these can be ORed together, in a loop that the compiler vectorises."""
    cdef uint64_t word
    memcpy(&word, &x, 8)
    return word
