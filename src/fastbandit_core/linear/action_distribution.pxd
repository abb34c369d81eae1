from fastbandit_core.base.arm_indices cimport ArmIndices
from fastbandit_core.base.arms cimport Arms
from fastbandit_core.numerics.joint_normal cimport JointNormal
from fastbandit_core.rng cimport Rng, below, uniform


# How scores become a choice. With probability `epsilon` it is uniform. Otherwise it is by softmax
# or, at temperature 0, the highest score, with ties broken at random.
cdef struct Exploration:
    double epsilon, temperature


# This raises epsilon until each of n options has at least this probability.
cdef int apply_min_share(Exploration *exploration, double share, Py_ssize_t n) except -1 nogil
# This returns a position, or -1 if a score is not finite. It may overwrite the scores.
cdef Py_ssize_t choose_by_score(
    const Exploration *exploration, double *scores, Py_ssize_t n, Rng *rng
) noexcept nogil
cdef int refuse_overflow() except -1 nogil


cdef inline Py_ssize_t explore_or(
    const Exploration *exploration, Py_ssize_t choice, Py_ssize_t n, Rng *rng
) noexcept nogil:
    if exploration.epsilon > 0 and uniform(rng) < exploration.epsilon:
        return below(rng, n)
    return choice


# The distribution of an agent's choice among the options of one offer. Its maker calls `offer` and
# sets the second group of fields. It then answers one question, by the last group of methods.
cdef class ActionDistribution:
    cdef Arms names
    cdef ArmIndices offered
    cdef Py_ssize_t n           # This many options are on offer.
    cdef Py_ssize_t *positions  # These are their positions among all the options.
    cdef double *scores
    cdef double *probabilities

    cdef Exploration exploration
    cdef bint random_scores  # True if each call of `score` draws new scores.
    cdef double cost         # This is the cost of one such call.

    # A subclass overrides these. For random scores, the middle three are tried in turn.
    cdef void score(self, Rng *rng) noexcept
    # This returns None unless the scores are jointly normal, and that helps with so many draws.
    cdef JointNormal joint_normal(self, Py_ssize_t draws)
    # This sets each option's probability of the highest score, or returns False.
    cdef bint integrate(self) except -1
    # This counts in `probabilities` how often each option has the highest score.
    cdef int count_best(self, Py_ssize_t draws, Rng *rng) except -1
    # This counts new choices until one is `choice`, and gives up at `limit`.
    cdef double count_misses(self, Py_ssize_t choice, double limit, Rng *rng) except -1
    cdef int refuse(self) except -1  # This raises an error that says why a score is not finite.

    cdef offer(self, Arms names, available, k)  # `k` is the size of a slate, or None.
    cdef allocate(self, Py_ssize_t n)
    cdef Py_ssize_t choose(self, const Exploration *exploration, Rng *rng) except -1
    cdef bint find_probabilities(self, Py_ssize_t draws, Rng *rng) except -1
    cdef double propensity(self, Py_ssize_t choice, Py_ssize_t draws, Rng *rng) except -1
    cdef label(self, Py_ssize_t choice)

    cdef select(self, Rng *rng)
    cdef tuple decide(self, Py_ssize_t draws, Rng *rng)
    cdef select_top(self, Py_ssize_t k, Rng *rng)
    cdef all_probabilities(self, Py_ssize_t draws, Rng *rng)  # Options not on offer get zeros.
