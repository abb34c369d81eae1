"""Features as users have them: arrays, lists, sparse matrices and tables with named columns."""

import sys

import numpy as np

from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from libc.string cimport memcpy

from fastbandit_core.kernels.table cimport kernels

from fastbandit_core import checks

cdef type NDARRAY = np.ndarray
cdef double LARGEST = checks.LARGEST


cdef bint is_sparse(value) except -1:
    if type(value) is NDARRAY:
        return False
    sparse = sys.modules.get("scipy.sparse")  # whoever made one has imported it
    return sparse is not None and sparse.issparse(value)


cdef inline bint fits(Py_ssize_t found, Py_ssize_t wanted) noexcept:
    return found == wanted or wanted == ANY or (wanted == SOME and found > 0)


cdef bint point_at(value, Py_ssize_t dim, Rows *rows) except -1:
    """Point at the value's own memory, if that is already in the form needed."""
    cdef Py_buffer view
    if type(value) is not NDARRAY:
        return False
    try:
        PyObject_GetBuffer(value, &view, PyBUF_RECORDS_RO)
    except ValueError:  # dates have no buffer
        return False
    cdef int last = view.ndim - 1
    cdef bint clean = (
        0 <= last <= 1 and view.format[0] == c"d" and view.format[1] == 0
        and view.shape[last] == dim and (view.strides[last] == 8 or dim == 1)
        and (last == 0 or view.strides[0] == 8 * dim or view.shape[0] <= 1)
        and <size_t> view.buf % 8 == 0
    )
    rows.data, rows.n = <const double *> view.buf, view.shape[0] if last == 1 else 1
    PyBuffer_Release(&view)
    return clean


cdef names_of(value):
    """A table's column names, a labelled row's labels, or None."""
    if isinstance(value, tuple) and hasattr(value, "_fields"):  # as DataFrame.itertuples gives
        return list(value._fields)
    names = getattr(value, "columns", None) if getattr(value, "ndim", 2) == 2 else None
    if getattr(value, "ndim", 2) == 1:
        names = getattr(value, "index", None)
    return names.tolist() if hasattr(names, "tolist") else names if type(names) is list else None


cdef list digests_of(str name, list names):
    """Names are kept as numbers, like all state."""
    from hashlib import blake2b

    digests = [
        int.from_bytes(blake2b(ascii(str(label)).encode(), digest_size=7).digest()) + 1
        for label in names
    ]
    if len(set(digests)) < len(digests):
        raise ValueError(f"{name} has two columns of the same name: {checks.show(names)}")
    return digests


cdef list order_of(str name, list names, list digests, list known):
    """Where to find each known column among the given ones."""
    expected = set(known)
    for label, digest in zip(names, digests):
        if digest not in expected:
            raise ValueError(
                f"{name} has a column {checks.show(label)}, which the first named features lacked"
            )
    places = {digest: place for place, digest in enumerate(digests)}
    return [places[digest] for digest in known]


cdef stacked(Reader reader, str name, rows):
    """A list of labelled rows as one array, in the order of the first row's labels."""
    names, arrays = names_of(rows[0]), []
    known = digests_of(name, names)
    for i, row in enumerate(rows):
        place, labels = checks.place(name, (i,)), names_of(row)
        array = checks.numbers(place, row, 1)
        reader.check_shape(place, array.shape, 1)
        if labels is not None and labels != names:
            array = array[order_of(place, labels, digests_of(place, labels), known)]
        arrays.append(array)
    return np.array(arrays), names


cdef class Reader(Part):
    def __cinit__(self, Py_ssize_t dim):
        self.dim, self.digests = dim, self.keep("digests", dim, np.int64)

    cdef peek(self, str name, value, Py_ssize_t n, Rows *rows):
        if not (point_at(value, self.dim, rows) and fits(rows.n, n)):
            value = self.convert(name, value, n)
            point_at(value, self.dim, rows)
        return value

    cdef read(self, str name, value, Py_ssize_t n, Rows *rows):
        value = self.peek(name, value, n, rows)
        if not kernels.all_within(rows.data, rows.n * self.dim, LARGEST):
            self.refuse(name, value)
        return value

    cdef refuse(self, str name, value):
        checks.reals(name, value, value.ndim)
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

    cdef convert(self, str name, value, Py_ssize_t n):
        names = names_of(value)
        if is_sparse(value):
            self.check_shape(name, value.shape, n)
            checks.cells(f"{name}, made dense,", value.shape[0] * self.dim ** (value.ndim - 1))
            value = value.toarray()
        elif type(value) in (list, tuple) and value and names_of(value[0]) is not None:
            value, names = stacked(self, name, value)
        try:
            array = np.asarray(value)
        except ValueError:
            raise ValueError(f"{name} has rows of different lengths") from None
        if array.shape == (0,):
            array = array.reshape(0, self.dim)
        if array.ndim > 0:
            self.check_shape(name, array.shape, n)
        if array.dtype.kind not in "biuf" or isinstance(value, np.ma.MaskedArray):
            array = checks.numbers(name, value, max(np.ndim(value), 1))
        array = checks.reals(name, array, max(array.ndim, 1))
        if names is None:
            return array

        digests = digests_of(name, names)
        cdef const int64_t[::1] found = np.array(digests, np.int64)
        if self.digests[0] == 0:
            memcpy(&self.digests[0], &found[0], min(self.dim, found.shape[0]) * sizeof(int64_t))
        known = np.asarray(self.digests).tolist()
        return array if digests == known else array.take(order_of(name, names, digests, known), -1)

    cdef list order_in(self, Reader other):
        known, found = np.asarray(self.digests).tolist(), np.asarray(other.digests).tolist()
        if known[0] == 0 or found[0] == 0:
            return list(range(self.dim))
        if set(known) != set(found):
            raise ValueError("the two agents have seen columns of different names")
        return order_of("other", found, found, known)

    cdef void learn_names(self, Reader other) noexcept:
        if self.digests[0] == 0:
            memcpy(&self.digests[0], &other.digests[0], self.dim * sizeof(int64_t))


cdef class SparseRows:
    def __cinit__(self, Reader reader not None, str name, matrix, Py_ssize_t n):
        cdef Py_ssize_t i, entry, previous
        reader.check_shape(name, matrix.shape, n)
        matrix = matrix.tocsr()
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        self.starts, self.columns = matrix.indptr.astype(np.intp), matrix.indices.astype(np.intp)
        self.values = checks.numbers(name, matrix.data, 1)
        self.n = self.starts.shape[0] - 1
        cdef Py_ssize_t stored = min(self.columns.shape[0], self.values.shape[0])
        for i in range(self.n):
            if not 0 <= self.starts[i] <= self.starts[i + 1] <= stored:
                raise ValueError(f"{name} is a damaged sparse matrix")
            self.longest, previous = max(self.longest, self.starts[i + 1] - self.starts[i]), -1
            for entry in range(self.starts[i], self.starts[i + 1]):
                if not previous < self.columns[entry] < reader.dim:
                    raise ValueError(f"{name} is a damaged sparse matrix")
                previous = self.columns[entry]
                if not abs(self.values[entry]) <= LARGEST:
                    checks.real(checks.place(name, (i, previous)), self.values[entry])
