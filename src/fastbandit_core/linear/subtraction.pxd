from fastbandit_core.linear.scales cimport Moments


cdef tuple difference(whole, part, Py_ssize_t most)
cdef Moments remainder(Moments whole, Moments part) noexcept
