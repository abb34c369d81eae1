"""The top k of n scores, in about O(n + k log k), by a heap whose root is the worst one kept."""

import numpy as np

from libc.math cimport INFINITY

from fastbandit_core.base.arrays cimport address
from fastbandit_core.rng cimport below, uniform


cdef struct Entry:
    double score, tie_key
    Py_ssize_t position


cdef inline bint worse(const Entry *a, const Entry *b) noexcept:
    return a.score < b.score or (a.score == b.score and a.tie_key < b.tie_key)


cdef void replace_root(Entry *heap, Py_ssize_t size, Entry entry) noexcept:
    cdef Py_ssize_t hole = 0, child = 1
    while child < size:
        child += child + 1 < size and worse(&heap[child + 1], &heap[child])
        if not worse(&heap[child], &entry):
            break
        heap[hole] = heap[child]
        hole, child = child, 2 * child + 1
    heap[hole] = entry


cdef Py_ssize_t nth_other(const Py_ssize_t[::1] taken, Py_ssize_t rank) noexcept:
    """Return the position of this rank among those not in `taken`, which is sorted."""
    cdef Py_ssize_t i
    for i in range(taken.shape[0]):
        rank += taken[i] <= rank
    return rank


cdef top_k(const double *scores, Py_ssize_t n, Py_ssize_t k, double explore, Rng *rng):
    out, memory = np.empty(k, np.intp), bytearray((k + 1) * sizeof(Entry))
    cdef Py_ssize_t *positions = <Py_ssize_t *> address(out)
    cdef Entry *heap = <Entry *> <char *> memory
    cdef Entry entry
    cdef Py_ssize_t i
    for i in range(k):
        heap[i] = Entry(-INFINITY, -1, i)
    for i in range(n if k > 0 else 0):
        if scores[i] >= heap[0].score:
            entry = Entry(scores[i], uniform(rng), i)
            if worse(heap, &entry):
                replace_root(heap, k, entry)
    for i in range(k - 1, -1, -1):
        positions[i] = heap[0].position
        replace_root(heap, i, heap[i])
    if explore > 0 and k > 0 and uniform(rng) * n < explore * (n - k + 1):
        positions[k - 1] = nth_other(np.sort(out[:k - 1]), below(rng, n - k + 1))
    return out
