# Checked calls for other people's Cython modules, with or without the GIL. They are the C
# interface of fastbandit.h, with its error codes raised as ValueError. Arms are positions.

from fastbandit_core.agent cimport Agent


cdef extern from "fastbandit.h" nogil:
    enum:
        FASTBANDIT_API_VERSION
        FASTBANDIT_NULL_POINTER
        FASTBANDIT_WRONG_KIND
        FASTBANDIT_BAD_ARM
        FASTBANDIT_BAD_REWARD
        FASTBANDIT_BAD_SHAPE
        FASTBANDIT_BAD_FEATURES
        FASTBANDIT_REFUSED
    const char *FASTBANDIT_CAPSULE

    ctypedef struct Handle "fastbandit_agent"

    ctypedef struct Api "fastbandit_api":
        int version
        Handle *(*agent)(object) except NULL
        const char *(*message)(int) noexcept nogil
        Py_ssize_t (*n_arms)(Handle *) noexcept nogil
        Py_ssize_t (*dim)(Handle *) noexcept nogil
        Py_ssize_t (*select)(Handle *) noexcept nogil
        int (*update)(Handle *, Py_ssize_t, double) noexcept nogil
        int (*done)(Handle *) noexcept nogil
        Py_ssize_t (*recommend)(Handle *) noexcept nogil
        Py_ssize_t (*select_features)(
            Handle *, const double *, Py_ssize_t, Py_ssize_t
        ) noexcept nogil
        int (*update_features)(
            Handle *, Py_ssize_t, const double *, Py_ssize_t, double
        ) noexcept nogil


cdef Api table
cdef int fail(int code) except -1 nogil


cdef inline Handle *handle(Agent agent) noexcept nogil:
    return NULL if agent is None else <Handle *> agent


cdef inline Py_ssize_t checked(Py_ssize_t result) except -1 nogil:
    return result if result >= 0 else fail(result)


cdef inline Py_ssize_t select(Agent agent) except -1 nogil:
    return checked(table.select(handle(agent)))


cdef inline int update(Agent agent, Py_ssize_t arm, double reward) except -1 nogil:
    return checked(table.update(handle(agent), arm, reward))


cdef inline bint done(Agent agent) except -1 nogil:
    return checked(table.done(handle(agent)))


cdef inline Py_ssize_t recommend(Agent agent) except -1 nogil:
    return checked(table.recommend(handle(agent)))


cdef inline Py_ssize_t select_features(
    Agent agent, const double *features, Py_ssize_t n_rows, Py_ssize_t dim
) except -1 nogil:
    return checked(table.select_features(handle(agent), features, n_rows, dim))


cdef inline int update_features(
    Agent agent, Py_ssize_t arm, const double *row, Py_ssize_t dim, double reward
) except -1 nogil:
    return checked(table.update_features(handle(agent), arm, row, dim, reward))
