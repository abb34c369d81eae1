cdef tuple difference(whole, part, Py_ssize_t max_rows)
