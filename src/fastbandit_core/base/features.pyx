"""Features as users have them: arrays, lists, sparse matrices and tables with named columns."""

import sys

import numpy as np

from cpython.buffer cimport (
    PyBUF_RECORDS_RO, PyBuffer_IsContiguous, PyBuffer_Release, PyObject_GetBuffer
)
from cpython.float cimport PyFloat_AS_DOUBLE
from libc.string cimport memcpy

from fastbandit_core.base.arrays cimport address
from fastbandit_core.numerics.kernels.table cimport kernels

from fastbandit_core.base import checks
from fastbandit_core.base.columns import (
    checked, digests_of, positions_of, refuse_other_columns, reordered, unpack
)

cdef type NDARRAY = np.ndarray
cdef double LARGEST = checks.LARGEST
cdef object MAX_CELLS = checks.MAX_CELLS
ANY_ROWS, SOME_ROWS = ANY, SOME


cdef bint is_sparse(value) except -1:
    if type(value) is NDARRAY:
        return False
    sparse = sys.modules.get("scipy.sparse")  # Whoever made one has imported it.
    return sparse is not None and sparse.issparse(value)


cdef inline bint fits(Py_ssize_t found, Py_ssize_t wanted) noexcept:
    return found == wanted or wanted == ANY or (wanted == SOME and found > 0)


cdef bint point_at(value, Py_ssize_t dim, Rows *rows, bint any_layout=False) except -1:
    """Point at the value's own memory, if that is already in the form needed."""
    cdef Py_buffer view
    if type(value) is not NDARRAY:
        return False
    try:
        PyObject_GetBuffer(value, &view, PyBUF_RECORDS_RO)
    except ValueError:  # Dates have no buffer.
        return False
    cdef int last = view.ndim - 1
    cdef bint clean = 0 <= last <= 1 and view.shape[last] == dim and view.format[1] == 0
    rows.single, rows.by_column = view.format[0] == c"f", not PyBuffer_IsContiguous(&view, c"C")
    clean = clean and (rows.single or view.format[0] == c"d") and <size_t> view.buf % 8 == 0
    if clean and (rows.single or rows.by_column):
        clean = any_layout and last * view.shape[0] >= 8 and PyBuffer_IsContiguous(&view, c"A")
    rows.data, rows.n = <const double *> view.buf, view.shape[0] if last == 1 else 1
    PyBuffer_Release(&view)
    return clean


cdef from_lists(list value, Py_ssize_t dim):
    """Return a row, or rows, of plain floats and small integers as an array, or else None."""
    cdef Py_ssize_t i, j, n = len(value)
    cdef bint flat = n > 0 and type(value[0]) is not list
    if n == 0 or len(value if flat else value[0]) != dim or <double> n * dim > 1e8:
        return None
    array = np.empty(dim) if flat else np.empty((n, dim))
    cdef double *out = <double *> address(array)
    if not flat and len(value) != n:  # Another thread may have changed it.
        return None
    for i in range(1 if flat else n):
        row = value if flat else value[i]
        if type(row) is not list or len(<list> row) != dim:
            return None
        for j in range(dim):
            item = (<list> row)[j]
            if type(item) is float:
                out[i * dim + j] = PyFloat_AS_DOUBLE(item)
            elif type(item) is int and -1e15 < item < 1e15:
                out[i * dim + j] = item
            else:
                return None
    return array


cdef bytes known_to(FeatureReader reader):
    return (<const char *> &reader.digests[0])[:reader.dim * sizeof(int64_t)]


cdef class FeatureReader(Stateful):
    def __cinit__(self, dim, double largest=LARGEST):
        self.dim, self.largest = checks.count("dim", dim), largest
        self.digests = self.keep("digests", self.dim, np.int64)

    @property
    def state(self):
        """The live array that remembers the order of named columns."""
        return self.array("digests")

    def expect(self, names):
        """Fix the order of named columns before any arrive. None leaves it open."""
        if names is not None:
            self.in_order("the prior", np.empty(self.dim), list(names))

    def read(self, str name, value, Py_ssize_t n):
        """Return checked rows, which may be the caller's own. n may be ANY_ROWS or SOME_ROWS."""
        cdef Rows rows
        array = self.read_rows(name, value, n, &rows)
        return array.reshape(rows.n, self.dim)

    def peek(self, str name, value, Py_ssize_t n):
        """Return rows whose values may be unchecked. On meeting a bad one, call `refuse`."""
        cdef Rows rows
        array = self.peek_rows(name, value, n, &rows, False)
        return array.reshape(rows.n, self.dim)

    cdef peek_rows(self, str name, value, Py_ssize_t n, Rows *rows, bint any_layout):
        if point_at(value, self.dim, rows, any_layout) and fits(rows.n, n):
            return value
        return self.convert(name, value, n, rows, False, any_layout)

    cdef read_rows(self, str name, value, Py_ssize_t n, Rows *rows):
        if point_at(value, self.dim, rows) and fits(rows.n, n):
            if kernels.all_within(rows.data, rows.n * self.dim, self.largest):
                return value
        return self.convert(name, value, n, rows, True, False)

    cpdef int refuse(self, str name, value) except -1:
        cdef Rows rows
        self.read_rows(name, value, ANY, &rows)
        raise ValueError(f"{name} and the weights are too large to multiply")

    cdef check_shape(self, str name, tuple shape, Py_ssize_t n):
        if not 1 <= len(shape) <= 2 or shape[len(shape) - 1] != self.dim:
            raise ValueError(
                f"{name} must have {self.dim} feature{'s' * (self.dim > 1)} to a row, "
                f"got shape {shape}"
            )
        found = shape[0] if len(shape) == 2 else 1
        if not fits(found, n):
            wanted = "at least one row" if n == SOME else "one row" if n == 1 else f"{n} rows"
            raise ValueError(f"{name} must have {wanted}, got {found} (shape {shape})")

    cdef convert(self, str name, value, Py_ssize_t n, Rows *rows, bint strict, bint any_layout):
        array = from_lists(value, self.dim) if type(value) is list else None
        if array is not None:
            return self.read_rows(name, array, n, rows)
        names = None
        if is_sparse(value):
            self.check_shape(name, value.shape, n)
            checks.cells(f"{name}, made dense,", value.shape[0] * self.dim ** (value.ndim - 1))
            value = value.toarray()
        elif type(value) is not NDARRAY:
            value, names = unpack(name, value)
        try:
            array = np.asarray(value)
        except ValueError:
            raise ValueError(f"{name} has rows of different lengths") from None
        if array.shape == (0,):
            array = array.reshape(0, self.dim)
        if array.ndim == 0:  # It is an iterator, or a mistake.
            value = array = checks.numbers(name, value, 1)
            strict = True
        if names is not None and len(names) != self.dim and self.digests[0] != 0:
            refuse_other_columns(name, names, known_to(self))
        self.check_shape(name, array.shape, n)
        if array.dtype.kind not in "biuf" or isinstance(value, np.ma.MaskedArray):
            array = checked(name, value, np.ndim(value), names, self.largest).reshape(array.shape)
        strict |= names is not None and self.digests[0] == 0
        if not point_at(array, self.dim, rows, any_layout and not strict):
            if array.size > MAX_CELLS:
                checks.cells(name, array.size)
            array = array.astype(float, "C")
            point_at(array, self.dim, rows)
        if strict and not kernels.all_within(rows.data, rows.n * self.dim, self.largest):
            checked(name, array, array.ndim, names, self.largest)
        if names is not None:
            array = self.in_order(name, array, names)
            point_at(array, self.dim, rows, any_layout)
        return array

    cdef in_order(self, str name, array, list names):
        if len(names) != self.dim:
            raise ValueError(f"{name} has {len(names)} names for its {self.dim} columns")
        cdef bytes given = digests_of(name, names)
        if self.digests[0] == 0:
            memcpy(&self.digests[0], <const char *> given, self.dim * sizeof(int64_t))
        return reordered(name, array, names, known_to(self))

    cdef list order_in(self, FeatureReader other):
        if self.digests[0] == 0 or other.digests[0] == 0 or known_to(self) == known_to(other):
            return None
        order = positions_of(known_to(self), known_to(other))
        if order.min() < 0:
            raise ValueError("the two agents have seen columns of different names")
        return order.tolist()

    cdef void adopt_names(self, FeatureReader other) noexcept:
        if self.digests[0] == 0:
            memcpy(&self.digests[0], &other.digests[0], self.dim * sizeof(int64_t))


cdef class SparseRows:
    def __cinit__(self, FeatureReader reader not None, str name, matrix, Py_ssize_t n):
        cdef Py_ssize_t i, entry, previous
        reader.check_shape(name, matrix.shape, n)
        matrix = matrix.tocsr()
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        bounds, self.columns = matrix.indptr, matrix.indices.astype(np.intp)
        self.starts, self.ends = bounds.astype(np.intp), bounds[1:].astype(np.intp)
        self.values = checks.numbers(name, matrix.data, 1)
        self.n = self.ends.shape[0]
        self.n_entries = min(self.columns.shape[0], self.values.shape[0])
        for i in range(self.n):
            if not 0 <= self.starts[i] <= self.ends[i] <= self.n_entries:
                raise ValueError(f"{name} is a damaged sparse matrix")
            self.longest, previous = max(self.longest, self.ends[i] - self.starts[i]), -1
            for entry in range(self.starts[i], self.ends[i]):
                if not previous < self.columns[entry] < reader.dim:
                    raise ValueError(f"{name} is a damaged sparse matrix")
                previous = self.columns[entry]
                if not abs(self.values[entry]) <= LARGEST:
                    checks.real(checks.place(name, (i, previous)), self.values[entry])

    cdef void keep(self, const Py_ssize_t *rows, Py_ssize_t n) noexcept:
        cdef Py_ssize_t i
        for i in range(n):
            self.starts[i], self.ends[i] = self.starts[rows[i]], self.ends[rows[i]]
        self.n = n

    cdef void find_peaks(self, double *out) noexcept nogil:
        cdef Py_ssize_t i, entry
        for i in range(self.n):
            for entry in range(self.starts[i], self.ends[i]):
                out[self.columns[entry]] = 0
        for i in range(self.n):
            for entry in range(self.starts[i], self.ends[i]):
                out[self.columns[entry]] = max(out[self.columns[entry]], abs(self.values[entry]))
