cimport cython

from fastbandit_core.contextual.tokens cimport Tokens


# The context is a dict, a table's row or a vector of numbers. Errors call it `name`.
cpdef Tokens encode(str name, context)


# An update usually follows a choice in the same context, so this remembers the last dict's tokens.
@cython.final
cdef class LastContext:
    cdef list items  # These are its keys and values in turn, none of which can change.
    cdef Tokens tokens

    cdef Tokens encode(self, context)
