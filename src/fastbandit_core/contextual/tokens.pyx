"""The encoded form of a context."""

from cpython.mem cimport PyMem_Free
from libc.stdlib cimport qsort
from libc.string cimport memset

from fastbandit_core.contextual.buffer cimport resized

cdef enum:
    SHORT = 192  # Up to this many tokens are sorted by insertion.


cdef inline bint precedes(const Token *one, const Token *other) noexcept nogil:
    if one.key != other.key:
        return one.key < other.key
    if one.kind != other.kind:
        return one.kind < other.kind
    return one.name < other.name or (one.name == other.name and one.value < other.value)


cdef int compare(const void *one, const void *other) noexcept nogil:
    return precedes(<Token *> other, <Token *> one) - precedes(<Token *> one, <Token *> other)


cdef void sort_roughly(Token *at, Py_ssize_t n) noexcept:
    """Sort by the keys' first six bits. Keys are hashes, so little is left to do after that."""
    cdef Token copies[SHORT]
    cdef int starts[65]
    cdef Py_ssize_t i
    memset(starts, 0, sizeof(starts))
    for i in range(n):
        copies[i] = at[i]
        starts[(at[i].key >> 58) + 1] += 1
    for i in range(64):
        starts[i + 1] += starts[i]
    for i in range(n):
        at[starts[copies[i].key >> 58]] = copies[i]
        starts[copies[i].key >> 58] += 1


cdef class Tokens:
    def __dealloc__(self):
        PyMem_Free(self.at)

    cdef int add(self, Kind kind, uint64_t key, uint64_t name, double value) except -1:
        if self.n == self.capacity:
            self.at = <Token *> resized(self.at, (2 * self.n + 32) * sizeof(Token))
            self.capacity = 2 * self.n + 32
        self.at[self.n] = Token(key, name, value, kind)
        self.n += 1
        return 0

    cdef void sort(self) noexcept:
        """Sort the tokens, and drop repeats."""
        cdef Py_ssize_t i, j, kept = min(self.n, 1)
        cdef Token token
        cdef Token *at = self.at
        if self.n > SHORT:
            qsort(at, self.n, sizeof(Token), compare)
        elif self.n > 8:
            sort_roughly(at, self.n)
        for i in range(1, self.n if self.n <= SHORT else 0):
            token, j = at[i], i
            while j > 0 and precedes(&token, &at[j - 1]):
                at[j] = at[j - 1]
                j -= 1
            at[j] = token
        for i in range(1, self.n):
            if at[i].name != at[kept - 1].name or at[i].kind != at[kept - 1].kind:
                at[kept] = at[i]
                kept += 1
        self.n = kept

    cdef Py_ssize_t count_keys(self) noexcept:
        cdef Py_ssize_t i, n_keys = min(self.n, 1)
        for i in range(1, self.n):
            n_keys += self.at[i].key != self.at[i - 1].key
        return n_keys

    cdef uint64_t digest(self) noexcept:
        cdef uint64_t digest = 0
        cdef Py_ssize_t i
        for i in range(self.n):
            digest = combine_real(digest ^ self.at[i].name, self.at[i].value)
        return digest

    cdef bint equals(self, Tokens other) noexcept:
        cdef Py_ssize_t i
        if other is self or other is None or other.n != self.n:
            return other is self
        for i in range(self.n):
            if precedes(&self.at[i], &other.at[i]) or precedes(&other.at[i], &self.at[i]):
                return False
        return True

    cdef Py_ssize_t end_of_run(self, Py_ssize_t first) noexcept:
        cdef Py_ssize_t end = first + 1
        cdef const Token *at = self.at
        while end < self.n and at[end].key == at[first].key and at[end].kind == at[first].kind:
            end += 1
        return end

    def listed(self):
        """Return each token's name and value."""
        return [(self.at[i].name, self.at[i].value) for i in range(self.n)]
