# One part's view of the named arrays that are the "data" of a saved state.
cdef class SavedData:
    cdef dict arrays
    cdef str prefix

    cdef put(self, str name, values)  # This stores a copy.
    # This returns the array, or raises if it does not fit. A length of -1 in `shape` allows any.
    cdef get(self, str name, tuple shape, dtype=*)
    cdef SavedData under(self, str name)  # This is the view for a part of that name.
