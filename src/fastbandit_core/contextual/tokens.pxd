cimport cython
from libc.stdint cimport uint64_t


cdef enum Kind:
    CATEGORY
    WHOLE   # This is a whole number as a category, since it may be an id or a code.
    WORD    # This is a word of a text, or a tag.
    NUMBER
    ENTRY   # This is one number of an embedding.


cdef struct Token:
    uint64_t key   # This is the hash of the key that the token came from.
    uint64_t name  # This is the hash of the key with the category, the word or the entry's index.
    double value   # This is the number, or 1.
    Kind kind


# A context as distinct tokens, sorted by key and then by name. They depend on the context alone:
# not on the order of its keys, the types of its numbers, the agent or the process.
@cython.final
cdef class Tokens:
    cdef Token *at
    cdef Py_ssize_t n, capacity
    cdef list list_keys  # These are the hashes of the keys whose values were lists, if any were.

    cdef int add(self, Kind kind, uint64_t key, uint64_t name, double value) except -1
    cdef void sort(self) noexcept
    cdef Py_ssize_t count_keys(self) noexcept
    cdef uint64_t digest(self) noexcept
    cdef bint equals(self, Tokens other) noexcept
    cdef Py_ssize_t end_of_run(self, Py_ssize_t first) noexcept  # A run has one key and one kind.


cdef inline uint64_t combine(uint64_t name, uint64_t number) noexcept nogil:
    """Return output number `number` of the SplitMix64 generator whose seed is `name`."""
    name += (number + 1) * 0x9E3779B97F4A7C15ULL
    name = (name ^ name >> 30) * 0xBF58476D1CE4E5B9ULL
    name = (name ^ name >> 27) * 0x94D049BB133111EBULL
    return name ^ name >> 31


cdef union Bits:
    double real
    uint64_t word


cdef inline uint64_t combine_real(uint64_t name, double value) noexcept nogil:
    cdef Bits bits
    bits.real = value if value != 0 else 0  # Zero has two signs.
    return combine(combine(name, bits.word >> 32), bits.word)
