# This returns a NumPy array of zeros that starts on a cache line. Use it for scratch space; state
# comes from `Stateful.keep`.
cdef aligned(shape, dtype=*)
# This returns an array over memory that it does not own, which must outlive it.
cdef array_over(void *first, shape, dtype)
# This returns the start of a contiguous array, or of any other buffer.
cdef char *address(array) except? NULL
