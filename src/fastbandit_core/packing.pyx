"""Many arrays as one: quick to pickle, and small where they hold counts or have room to spare."""

import numpy as np

cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from fastbandit_core.kernels.bits cimport bits
from fastbandit_core.state cimport Block, address, block_over

cnp.import_array()

cdef Py_ssize_t STRETCH = 512  # entries between chances to give up on an array
cdef double SHIFT = 4503599627370496.0  # 2^52: adding it leaves a whole number in the low bits
cdef dict TYPES = {
    code: (ord(code[0]), int(code[1])) for code in "b1 i1 i2 i4 i8 u1 u2 u4 u8 f4 f8".split()
}
cdef dict CODES = {kind << 8 | width: code for code, (kind, width) in TYPES.items()}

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


cdef bytes write(list blocks, Column *columns):
    """No Python code runs here, so other threads' changes come before all of it or after."""
    cdef Py_ssize_t i, n = len(blocks), size = 0
    cdef Block block
    for i in range(n):
        block = blocks[i]
        columns[i] = Column(block.entries, block.size, block.width, block.width, block.kind)
        if block.last_row != NULL:
            columns[i].count = min(block.size, (block.last_row[0] + 1) * block.shape[1] + 1)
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


cdef void widen(const Narrow *stored, Py_ssize_t n, Block block) noexcept:
    cdef Py_ssize_t i
    cdef uint64_t *words = <uint64_t *> block.entries
    cdef double *reals = <double *> block.entries
    if block.kind == b"f":
        for i in range(n):
            reals[i] = stored[i]
    else:
        for i in range(n):
            words[i] = stored[i]


cdef void read(const Column *column, Block block) noexcept:
    cdef Py_ssize_t width = block.width, done = column.count * width, end = block.size * width
    if column.width == width:
        memcpy(block.entries, column.entries, done)
    elif column.width == 1:
        widen(<uint8_t *> column.entries, column.count, block)
    elif column.width == 2:
        widen(<uint16_t *> column.entries, column.count, block)
    else:
        widen(<uint32_t *> column.entries, column.count, block)
    cdef Py_ssize_t run, last = done - width
    if block.last_row != NULL and (<int64_t *> block.entries)[column.count - 1] == 0:
        return  # spare rows that are never touched take no memory
    while done < end:  # the last entry stands for the rest
        run = min(done - last, end - done, 8 * STRETCH)
        memcpy(block.entries + done, block.entries + last, run)
        done += run


cdef str code_of(char kind, Py_ssize_t width):
    return CODES.get(<int> kind << 8 | width) if width <= 8 else None


def pack(dict arrays not None):
    """The contiguous arrays of numbers in a dict, laid out as docs/file-format.md says."""
    cdef list names = list(arrays), blocks = [block_over(array) for array in arrays.values()]
    cdef list sizes = [], codes = [], counts = []
    cdef Py_ssize_t i, n = len(blocks)
    cdef bytearray room = bytearray(n * sizeof(Column))
    cdef Column *columns = <Column *> <char *> room
    cdef Column *column
    cdef Block block
    for i in range(n):
        block = blocks[i]
        sizes.append(block.size)
        if code_of(block.kind, block.width) is None:
            raise TypeError(f"{names[i]} does not hold numbers")
    content = write(blocks, columns)
    for i in range(n):
        column = &columns[i]
        codes.append(code_of(column.kind if column.width == column.full else b"u", column.width))
        counts.append(column.count)
    entries = np.frombuffer(content, np.uint8)
    return {"names": names, "sizes": sizes, "types": codes, "counts": counts, "bytes": entries}


def unpack(dict packed not None, dict arrays not None):
    """Fill all of these arrays, in whatever shape, and take them out of the dict."""
    cdef cnp.ndarray content = np.ascontiguousarray(packed["bytes"])
    if <size_t> address(content) % 8:  # as a cluster may deliver it
        content = content.copy()
    cdef Py_ssize_t start = 0, end = cnp.PyArray_NBYTES(content)
    cdef Column column
    cdef Block block
    layout = [packed[key] for key in ("names", "sizes", "types", "counts")]
    for name, size, code, count in zip(*layout, strict=True):
        column.kind, column.width = TYPES[code]
        column.count = count
        if not 0 <= column.count <= end or start + column.count * column.width > end:
            raise ValueError(f"the saved state is damaged: {name} lies past its end")
        column.entries = address(content) + start
        start += padded(column.count * column.width)
        if (array := arrays.pop(name, None)) is None:
            continue
        block = block_over(array)
        if size != block.size or not min(block.size, 1) <= column.count <= block.size:
            raise ValueError(f"the saved state does not fit: {name} has the wrong size")
        if not (
            column.kind == block.kind if column.width == block.width
            else column.kind == b"u" and block.width == 8
        ):
            raise ValueError(f"the saved state does not fit: {name} has the wrong type")
        read(&column, block)
    for name in arrays:
        raise ValueError(f"the saved state does not fit: {name} is missing")
