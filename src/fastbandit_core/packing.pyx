"""Many arrays as one string of bytes: small where they hold counts, zeros or room to spare."""

import numpy as np

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from fastbandit_core.block cimport Block, block_over
from fastbandit_core.kernels.bits cimport bits

cdef Py_ssize_t STRETCH = 512  # entries between chances to give up on an array
cdef double SHIFT = 4503599627370496.0  # 2^52: adding it leaves a whole number in the low bits
cdef dict TYPES = {
    code: (ord(code[0]), int(code[1]), len(code) > 2)
    for code in "b1 i1 i2 i4 i8 u1 u2 u4 u8 f4 f8 i8s u8s f8s".split()
}
cdef dict CODES = {
    kind << 16 | width << 1 | sparse: code for code, (kind, width, sparse) in TYPES.items()
}


cdef enum:
    GROUP = 8  # entries of 8 bytes, which a sparse column leaves out if all are zero
    GROUP_BYTES = 64

ctypedef fused Narrow:
    uint8_t
    uint16_t
    uint32_t


# How the first `count` entries of an array are stored.
cdef struct Column:
    Py_ssize_t count, width
    char kind
    bint sparse
    Py_ssize_t n_bytes  # less the padding


cdef inline Py_ssize_t padded(Py_ssize_t size) noexcept:
    return (size + 7) & ~7


cdef inline Py_ssize_t sparse_bytes(Py_ssize_t count, Py_ssize_t n_filled) noexcept:
    return padded(count // GROUP) + 8 * (GROUP * n_filled + count % GROUP)


cdef inline bint is_filled(const uint64_t *group) noexcept:
    return 0 != (
        group[0] or group[1] | group[2] | group[3] | group[4] | group[5] | group[6] | group[7]
    )


cdef Py_ssize_t least_width(Block block, Py_ssize_t n) noexcept:
    cdef const uint64_t *words = <uint64_t *> block.entries
    cdef const double *reals = <double *> block.entries
    cdef uint64_t used = 0, broken = 0
    cdef Py_ssize_t i, start = 0
    while start < n:
        if block.kind == b"f":
            for i in range(start, min(start + STRETCH, n)):
                used |= bits(reals[i] + SHIFT) ^ bits(SHIFT)
                broken |= bits((reals[i] + SHIFT) - SHIFT) ^ words[i]
        else:
            for i in range(start, min(start + STRETCH, n)):
                used |= words[i]
        if broken or used >> 31:
            return 8
        start += STRETCH
    return 4 if used >> 16 else 2 if used >> 8 else 1


cdef Column measure(Block block) noexcept:
    """Entries of 8 bytes shrink as far as keeps every bit."""
    cdef const uint64_t *words = <uint64_t *> block.entries
    cdef Py_ssize_t i, width, n = block.size, n_filled = 0
    if block.width != 8:
        return Column(n, block.width, block.kind, False, n * block.width)
    if block.last_row != NULL:
        n = min(n, (block.last_row[0] + 1) * block.shape[1] + 1)
    while n > STRETCH and memcmp(words + n - STRETCH - 1, words + n - STRETCH, 8 * STRETCH) == 0:
        n -= STRETCH
    while n > 1 and words[n - 1] == words[n - 2]:
        n -= 1
    width = least_width(block, n)
    if width < 8:
        return Column(n, width, b"u", False, n * width)
    for i in range(n // GROUP):
        n_filled += is_filled(words + GROUP * i)
    if sparse_bytes(n, n_filled) < 7 * n:
        return Column(n, 8, block.kind, True, sparse_bytes(n, n_filled))
    return Column(n, 8, block.kind, False, 8 * n)


cdef void narrow(Block block, Py_ssize_t n, Narrow *out) noexcept:
    cdef Py_ssize_t i
    cdef const uint64_t *words = <uint64_t *> block.entries
    cdef const double *reals = <double *> block.entries
    if block.kind == b"f":
        for i in range(n):
            out[i] = <Narrow> <int32_t> reals[i]
    else:
        for i in range(n):
            out[i] = <Narrow> words[i]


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


cdef void close_gaps(const char *entries, Py_ssize_t n, char *flags) noexcept:
    cdef Py_ssize_t i, n_groups = n // GROUP
    cdef char *out = flags + padded(n_groups)
    memset(flags, 0, padded(n_groups))
    for i in range(n_groups):
        if is_filled(<uint64_t *> entries):
            memcpy(out, entries, GROUP_BYTES)
            flags[i], out = 1, out + GROUP_BYTES
        entries += GROUP_BYTES
    memcpy(out, entries, 8 * (n % GROUP))


cdef void open_gaps(const char *flags, Py_ssize_t n, char *out) noexcept:
    cdef Py_ssize_t i, n_groups = n // GROUP
    cdef const char *stored = flags + padded(n_groups)
    for i in range(n_groups):
        if flags[i]:
            memcpy(out, stored, GROUP_BYTES)
            stored += GROUP_BYTES
        else:
            memset(out, 0, GROUP_BYTES)
        out += GROUP_BYTES
    memcpy(out, stored, 8 * (n % GROUP))


cdef bytes write(list blocks, Column *columns):
    """No Python code runs here, so other threads' changes come before all of it or after."""
    cdef Py_ssize_t i, size = 0
    cdef Column column
    cdef Block block
    for i in range(len(blocks)):
        columns[i] = measure(blocks[i])
        size += padded(columns[i].n_bytes)
    cdef bytes content = PyBytes_FromStringAndSize(NULL, size)
    cdef char *out = PyBytes_AS_STRING(content)
    for i in range(len(blocks)):
        block, column = blocks[i], columns[i]
        if column.sparse:
            close_gaps(block.entries, column.count, out)
        elif column.width == block.width:
            memcpy(out, block.entries, column.n_bytes)
        elif column.width == 1:
            narrow(block, column.count, <uint8_t *> out)
        elif column.width == 2:
            narrow(block, column.count, <uint16_t *> out)
        else:
            narrow(block, column.count, <uint32_t *> out)
        memset(out + column.n_bytes, 0, padded(column.n_bytes) - column.n_bytes)
        out += padded(column.n_bytes)
    return content


cdef void read(const char *stored, Column column, Block block) noexcept:
    cdef Py_ssize_t run, done = column.count * block.width, end = block.size * block.width
    cdef Py_ssize_t last = done - block.width
    if column.sparse:
        open_gaps(stored, column.count, block.entries)
    elif column.width == block.width:
        memcpy(block.entries, stored, done)
    elif column.width == 1:
        widen(<uint8_t *> stored, column.count, block)
    elif column.width == 2:
        widen(<uint16_t *> stored, column.count, block)
    else:
        widen(<uint32_t *> stored, column.count, block)
    if block.last_row != NULL and (<uint64_t *> block.entries)[column.count - 1] == 0:
        return  # spare rows that are never touched take no memory
    while done < end:  # the last entry stands for the rest
        run = min(done - last, end - done, 8 * STRETCH)
        memcpy(block.entries + done, block.entries + last, run)
        done += run


cdef bint lies_within(Column *column, const char *stored, Py_ssize_t room) noexcept:
    """Work out how many bytes a column from a file takes."""
    cdef Py_ssize_t i, n_filled = 0
    if not 0 <= column.count <= GROUP * room:
        return False
    column.n_bytes = column.count * column.width
    if column.sparse:
        for i in range(column.count // GROUP):
            n_filled += stored[i] != 0
        column.n_bytes = sparse_bytes(column.count, n_filled)
    return column.n_bytes <= room


def pack(dict arrays not None):
    """The contiguous arrays of numbers in a dict, laid out as docs/file-format.md says."""
    cdef list names = list(arrays), blocks = [block_over(array) for array in arrays.values()]
    cdef list sizes = [], codes = [], counts = []
    cdef bytearray room = bytearray(len(blocks) * sizeof(Column))
    cdef Column *columns = <Column *> <char *> room
    cdef Column column
    cdef Py_ssize_t i
    content = write(blocks, columns)
    for i in range(len(blocks)):
        column = columns[i]
        code = CODES.get(<Py_ssize_t> column.kind << 16 | column.width << 1 | column.sparse)
        if code is None:
            raise TypeError(f"{names[i]} does not hold numbers")
        sizes.append((<Block> blocks[i]).size)
        codes.append(code)
        counts.append(column.count)
    return {"names": names, "sizes": sizes, "types": codes, "counts": counts, "bytes": content}


def unpack(dict packed not None, dict arrays not None):
    """Fill all of these arrays, whatever their shapes, and take them out of the dict."""
    given = packed["bytes"]
    cdef bytes content = given if type(given) is bytes else np.asarray(given).tobytes()
    cdef const char *stored = content
    cdef Py_ssize_t start = 0
    cdef Column column
    cdef Block block
    layout = [packed[key] for key in ("names", "sizes", "types", "counts")]
    for name, size, code, count in zip(*layout, strict=True):
        column.kind, column.width, column.sparse = TYPES[code]
        column.count = count
        if not lies_within(&column, stored + start, len(content) - start):
            raise ValueError(f"the saved state is damaged: {name} lies past its end")
        if (array := arrays.pop(name, None)) is not None:
            block = block_over(array)
            if size != block.size or not min(block.size, 1) <= column.count <= block.size:
                raise ValueError(f"the saved state does not fit: {name} has the wrong size")
            if not (
                column.kind == block.kind if column.width == block.width
                else column.kind == b"u" and block.width == 8
            ):
                raise ValueError(f"the saved state does not fit: {name} has the wrong type")
            read(stored + start, column, block)
        start = min(start + padded(column.n_bytes), len(content))
    if arrays:
        raise ValueError(f"the saved state does not fit: {next(iter(arrays))} is missing")
