"""The linear agents' way of reading features, for agents written in Python."""

from fastbandit_core.base.features cimport ANY, SOME, Reader, Rows

from fastbandit_core.base import checks

ANY_ROWS, SOME_ROWS = ANY, SOME


cdef class FeatureReader:
    cdef Reader reader

    def __cinit__(self, dim, double largest):
        self.reader = Reader(checks.count("dim", dim), largest)

    @property
    def state(self):
        """The live array that remembers the order of named columns."""
        return self.reader.array("digests")

    def read(self, str name, value, Py_ssize_t n):
        """Checked rows, perhaps the caller's own. n may be ANY_ROWS or SOME_ROWS."""
        cdef Rows rows
        array = self.reader.read(name, value, n, &rows)
        return array.reshape(rows.n, self.reader.dim)

    def peek(self, str name, value, Py_ssize_t n):
        """The same, but the values may be unchecked: on meeting a bad one, call `refuse`."""
        cdef Rows rows
        array = self.reader.peek(name, value, n, &rows, False)
        return array.reshape(rows.n, self.reader.dim)

    def refuse(self, str name, value):
        self.reader.refuse(name, value)
