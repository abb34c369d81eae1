from fastbandit_core.base.state cimport Stateful


# The state of several like objects, its members, with one array for each field. The members are
# the first axis of those arrays. A subclass's fields show one member at a time, which `seek`
# chooses, so any Python code that runs may leave them showing another.
cdef class Stack(Stateful):
    cdef tuple stack_shape  # This is (n_members,), or () for a lone object, which has no such axis.
    cdef Py_ssize_t n_members, member
    cdef list member_names  # These name the arrays with a part for each member. Others are shared.

    cdef set_stack(self, tuple stack_shape)  # Call this before the next three.
    # These two return the first member's part of a new array. Only `shape` is saved, and nothing is
    # if that is None.
    cdef keep_each(self, str name, shape, tuple padded_shape)
    # Each member gets a struct of 8-byte fields, and each field with a name is saved under it. The
    # names of int64 fields end in "#". The structs are `shared` if there is only one for all.
    cdef void *keep_structs(self, str name, tuple fields, size_t size, bint shared=*) except NULL
    cdef int require_each(self, str name, double low, double high) except -1  # NaN fails.


# This returns what `copy_members` needs to copy between two stacks and their parts.
cdef list pair_arrays(Stack target, Stack source)
# Member i becomes a copy of the source's member positions[i], unless that is -1. The arrays that
# members share are copied too. No Python code runs, so other threads see it as one step.
cdef void copy_members(list pairs, const Py_ssize_t[::1] positions) noexcept
