from fastbandit_core.base.arms cimport Arms
from fastbandit_core.base.arm_indices cimport ArmIndices
from fastbandit_core.numerics.joint_normal cimport JointNormal
from fastbandit_core.rng cimport Rng, below, uniform


# How scores become a choice: uniformly with chance `explore`; else by softmax, or at temperature 0
# the highest, with ties broken at random.
cdef struct Rule:
    double explore, temperature


# Make the rule give each of n options at least this share of the choices.
cdef int with_share(Rule *rule, double share, Py_ssize_t n) except -1 nogil
# The position chosen, or -1 if a score is not finite. It may overwrite the scores.
cdef Py_ssize_t pick(const Rule *rule, double *scores, Py_ssize_t n, Rng *rng) noexcept nogil
cdef int refuse_overflow() except -1 nogil


cdef inline Py_ssize_t or_any(
    const Rule *rule, Py_ssize_t choice, Py_ssize_t n, Rng *rng
) noexcept nogil:
    return below(rng, n) if rule.explore > 0 and uniform(rng) < rule.explore else choice


# One offer, for the calls that need more than a plain choice. Its maker opens it and sets the
# second group of fields, and a subclass fills in the first group of methods.
cdef class ActionDistribution:
    cdef Arms names
    cdef ArmIndices offered
    cdef Py_ssize_t n           # its size
    cdef Py_ssize_t *positions  # and its entries
    cdef double *scores
    cdef double *odds           # scratch: their chances

    cdef Rule rule
    cdef bint random            # whether scores are
    cdef double cost            # of scoring once

    cdef void score(self, Rng *rng) noexcept
    # The law of random scores, if they are normal and it is worth finding for so many draws.
    cdef JointNormal law(self, Py_ssize_t draws)
    # Or else set `odds` to each one's chance of being the highest; return False if it is not known.
    cdef bint integrate(self) except -1
    # Or else count in `odds` how often each is the highest.
    cdef int tally(self, Py_ssize_t draws, Rng *rng) except -1
    cdef int refuse(self) except -1  # a score is not finite: say why

    cdef open(self, Arms names, available, k)  # `k` is the size of a slate, or None
    cdef Py_ssize_t vote(self, const Rule *rule, Rng *rng) except -1
    cdef bint weigh(self, Py_ssize_t draws, Rng *rng) except -1
    cdef label(self, Py_ssize_t place)

    cdef select(self, Rng *rng)
    cdef tuple decide(self, Py_ssize_t draws, Rng *rng)
    cdef top(self, Py_ssize_t k, Rng *rng)
    cdef chances(self, Py_ssize_t draws, Rng *rng)
