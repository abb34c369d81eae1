"""Many arrays as one: quick to pickle, and small where they hold counts or have room to spare."""

import numpy as np

cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from fastbandit_core.kernels.bits cimport bits

cnp.import_array()

cdef Py_ssize_t STRETCH = 512  # entries between chances to give up on an array
cdef double SHIFT = 4503599627370496.0  # 2^52: adding it leaves a whole number in the low bits
cdef dict TYPES = {code: np.dtype(code) for code in "b1 i1 i2 i4 i8 u1 u2 u4 u8 f4 f8".split()}
cdef dict CODES = {(ord(code[0]), int(code[1])): code for code in TYPES}

ctypedef fused Narrow:
    uint8_t
    uint16_t
    uint32_t


# How one array is stored: `count` entries, each `width` bytes where it had `full`.
cdef struct Column:
    const void *entries
    Py_ssize_t count, width, full
    char kind


cdef void measure(Column *column) noexcept:
    """Shrink a column of 8-byte entries as far as keeps every bit."""
    cdef const uint64_t *words = <uint64_t *> column.entries
    cdef const double *reals = <double *> column.entries
    cdef uint64_t used = 0, broken = 0
    cdef Py_ssize_t i, start = 0, n = column.count
    while n > STRETCH and memcmp(words + n - STRETCH - 1, words + n - STRETCH, 8 * STRETCH) == 0:
        n -= STRETCH
    while n > 1 and words[n - 1] == words[n - 2]:
        n -= 1
    column.count = n
    while start < n:
        if column.kind == b"f":
            for i in range(start, min(start + STRETCH, n)):
                used |= bits(reals[i] + SHIFT) ^ bits(SHIFT)
                broken |= bits((reals[i] + SHIFT) - SHIFT) ^ words[i]
        else:
            for i in range(start, min(start + STRETCH, n)):
                used |= words[i]
        if broken or used >> 31:
            return
        start += STRETCH
    column.width = 4 if used >> 16 else 2 if used >> 8 else 1


cdef void narrow(const Column *column, Narrow *out) noexcept:
    cdef Py_ssize_t i, n = column.count
    cdef const uint64_t *words = <uint64_t *> column.entries
    cdef const double *reals = <double *> column.entries
    if column.kind == b"f":
        for i in range(n):
            out[i] = <Narrow> <int32_t> reals[i]
    else:
        for i in range(n):
            out[i] = <Narrow> words[i]


cdef inline Py_ssize_t padded(Py_ssize_t size) noexcept:
    return (size + 7) & ~7


cdef bytes write(Column *columns, Py_ssize_t n):
    """No Python code runs here, so other threads' changes come before all of it or after."""
    cdef Py_ssize_t i, size = 0
    for i in range(n):
        if columns[i].full == 8:
            measure(&columns[i])
        size += padded(columns[i].count * columns[i].width)
    cdef bytes content = PyBytes_FromStringAndSize(NULL, size)
    cdef char *out = PyBytes_AS_STRING(content)
    for i in range(n):
        size = columns[i].count * columns[i].width
        if columns[i].width == columns[i].full:
            memcpy(out, columns[i].entries, size)
        elif columns[i].width == 1:
            narrow(&columns[i], <uint8_t *> out)
        elif columns[i].width == 2:
            narrow(&columns[i], <uint16_t *> out)
        else:
            narrow(&columns[i], <uint32_t *> out)
        memset(out + size, 0, padded(size) - size)
        out += padded(size)
    return content


def pack(dict arrays not None):
    """The contiguous arrays of numbers in a dict, laid out as docs/file-format.md says."""
    cdef list names = list(arrays), held = list(arrays.values()), codes = [], counts = []
    cdef Py_ssize_t i, n = len(held)
    cdef bytearray room = bytearray(n * sizeof(Column))
    cdef Column *columns = <Column *> <char *> room
    cdef cnp.ndarray array
    for i in range(n):
        array = held[i]
        if array is None or not cnp.PyArray_ISCARRAY_RO(array):
            raise ValueError(f"{names[i]} is not a contiguous array")
        columns[i].entries, columns[i].count = cnp.PyArray_DATA(array), cnp.PyArray_SIZE(array)
        columns[i].width = columns[i].full = cnp.PyArray_ITEMSIZE(array)
        columns[i].kind = array.descr.kind
        if (columns[i].kind, columns[i].full) not in CODES:
            raise TypeError(f"{names[i]} does not hold numbers")
    content = write(columns, n)
    for i in range(n):
        kind = columns[i].kind if columns[i].width == columns[i].full else ord("u")
        codes.append(CODES[kind, columns[i].width])
        counts.append(columns[i].count)
    sizes, entries = [cnp.PyArray_SIZE(array) for array in held], np.frombuffer(content, np.uint8)
    return {"names": names, "sizes": sizes, "types": codes, "counts": counts, "bytes": entries}


def unpack(dict packed not None):
    """By name, each array's size and a view of its stored entries. The last stands for the rest."""
    cdef cnp.ndarray content = np.ascontiguousarray(packed["bytes"]), array
    cdef cnp.npy_intp count, start = 0, size = cnp.PyArray_NBYTES(content)
    cdef cnp.dtype kind
    cdef dict arrays = {}
    layout = [packed[key] for key in ("names", "sizes", "types", "counts")]
    for name, whole, code, count in zip(*layout, strict=True):
        kind = TYPES[code]
        if not 0 <= count <= size or start + count * kind.itemsize > size:
            raise ValueError(f"the saved state is damaged: {name} lies past its end")
        array = cnp.PyArray_SimpleNewFromData(
            1, &count, kind.type_num, <char *> cnp.PyArray_DATA(content) + start
        )
        cnp.set_array_base(array, content)
        arrays[name] = whole, array
        start += padded(count * kind.itemsize)
    return arrays
