cimport cython
from libc.stdint cimport int64_t


# Contiguous numbers that a memoryview or np.asarray can be laid over. An object has some dozens,
# and they cost a third of what NumPy's arrays do. Iterating gives the rows.
@cython.final
cdef class Block:
    cdef char *entries
    cdef Py_ssize_t size, width  # how many entries, and the bytes in each
    cdef char kind               # as in a NumPy dtype
    cdef bint is_cache
    cdef const int64_t *last_row  # if it is set, all later rows hold zeros
    cdef char format[2]
    cdef int ndim
    cdef Py_ssize_t shape[3]
    cdef Py_ssize_t strides[3]
    cdef void *memory  # to be freed
    cdef object owner  # or kept alive


cdef Block aligned(shape, dtype=*)  # of zeros; unless it is kept, it is scratch and not state
cdef Block view_of(void *entries, int ndim, const Py_ssize_t *shape, dtype)
cdef Block allocated(Block block, bint zeroed)  # give it memory of its own
cdef Block block_over(array)
cdef char *address(array) except? NULL
