from cpython.mem cimport PyMem_Realloc


cdef inline void *resized(void *memory, Py_ssize_t n_bytes) except NULL:
    """On failure the memory is left as it was."""
    memory = PyMem_Realloc(memory, n_bytes)
    if memory == NULL:
        raise MemoryError
    return memory
