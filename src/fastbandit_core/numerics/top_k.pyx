"""The best few of many, by a heap whose root is the worst of those kept: O(n + k log k) or so."""

import numpy as np

from libc.math cimport INFINITY

from fastbandit_core.base.arrays cimport address
from fastbandit_core.rng cimport uniform


cdef struct Entry:
    double merit, tie_key
    Py_ssize_t place


cdef inline bint worse(const Entry *a, const Entry *b) noexcept:
    return a.merit < b.merit or (a.merit == b.merit and a.tie_key < b.tie_key)


cdef void replace_root(Entry *heap, Py_ssize_t size, Entry entry) noexcept:
    cdef Py_ssize_t hole = 0, child = 1
    while child < size:
        child += child + 1 < size and worse(&heap[child + 1], &heap[child])
        if not worse(&heap[child], &entry):
            break
        heap[hole] = heap[child]
        hole, child = child, 2 * child + 1
    heap[hole] = entry


cdef top_k(const double *merits, Py_ssize_t n, Py_ssize_t k, Rng *rng):
    out, memory = np.empty(k, np.intp), bytearray((k + 1) * sizeof(Entry))
    cdef Py_ssize_t *places = <Py_ssize_t *> address(out)
    cdef Entry *heap = <Entry *> <char *> memory
    cdef Entry entry
    cdef Py_ssize_t i
    for i in range(k):
        heap[i] = Entry(-INFINITY, -1, i)
    for i in range(n if k > 0 else 0):
        if merits[i] >= heap[0].merit:
            entry = Entry(merits[i], uniform(rng), i)
            if worse(heap, &entry):
                replace_root(heap, k, entry)
    for i in range(k - 1, -1, -1):
        places[i] = heap[0].place
        replace_root(heap, i, heap[i])
    return out
