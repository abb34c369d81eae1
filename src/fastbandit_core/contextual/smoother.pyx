"""Kernel smoothing over the nearest rounds, which finds interactions between numbers."""

from libc.math cimport INFINITY, sqrt
from libc.string cimport memset

from fastbandit_core.contextual.history cimport MAX_COLUMNS, MAX_RELEVANCE
from fastbandit_core.numerics.kernels.table cimport kernels

# These were chosen on the seven tables of bench/contexts.
cdef double[2] DECAYS = [8, 3]  # The log of each kernel falls this far to the furthest neighbour.
cdef double PRIOR_ROUNDS = 0.3  # Every kernel average is shrunk as if by this many rounds.
cdef double FIRST_WEIGHT = 0.3, WEIGHT_VARIANCE = 0.1  # This is the prior of the mixture.
cdef double RELEVANCE_STEP = 0.015, RELEVANCE_DECAY = 0.0005


cdef void learn_relevance(Smoother smoother, int64_t arm, double error) noexcept:
    """Take an RMSprop step on the squared error, through the arm's own wide kernel average."""
    cdef Neighbours near = smoother.near
    cdef History history = smoother.history
    cdef const double *kernel = smoother.kernels[<int> WIDE]
    cdef double gradients[MAX_COLUMNS]
    cdef Py_ssize_t i, j, n = near.n_numbers
    cdef double total = 0, average = 0, mean = 0, square = 0, pull, value
    for i in range(near.n):
        if smoother.arms[i] == arm:
            total += kernel[i]
            average += kernel[i] * smoother.successes[i]
    if not total > 0:
        return
    memset(gradients, 0, n * sizeof(double))
    for i in range(near.n):
        if smoother.arms[i] == arm:
            pull = kernel[i] * (smoother.successes[i] - average / total) / (total + PRIOR_ROUNDS)
            for j in range(n):
                value = history.standardised[near.columns[j], near.rows[i]] - near.scores[j]
                gradients[j] -= pull * value * value
    for j in range(n):
        gradients[j] *= error * history.weights[near.columns[j]] / smoother.width
        mean += gradients[j] / n  # Scaling all the weights alike would change nothing.
    for j in range(n):
        square += (gradients[j] - mean) ** 2 / n
    if not 1e-20 < square < INFINITY:
        return
    value = smoother.mean_square_gradient
    smoother.mean_square_gradient += (square - value) * (0.01 if value > 0 else 1)
    cdef double rate = RELEVANCE_STEP / sqrt(smoother.mean_square_gradient)
    for j in range(n):
        value = (1 - RELEVANCE_DECAY) * history.relevance[near.columns[j]]
        value += rate * (gradients[j] - mean)
        history.relevance[near.columns[j]] = min(max(value, -MAX_RELEVANCE), MAX_RELEVANCE)


cdef class Smoother(Stateful):
    def __cinit__(self):
        self.history, self.near = self.keep_part("history", History()), Neighbours()
        self.mixture = self.keep_part("mixture", UDCovariance(N_TERMS))
        self.keep_real("low", &self.low)
        self.keep_real("high", &self.high)
        self.keep_real("mean_square_gradient", &self.mean_square_gradient)
        self.mixture.restart(WEIGHT_VARIANCE)
        self.mixture.mean[WIDE * TERMS_PER_KERNEL] = FIRST_WEIGHT
        self.mixture.mean[WIDE * TERMS_PER_KERNEL + 1] = FIRST_WEIGHT

    cdef int validate_state(self) except -1:
        return self.require_range("mean_square_gradient", 0, 1e300)

    cdef void read(self, Tokens context) noexcept:
        cdef Neighbours near = self.near
        cdef Py_ssize_t i, kind
        cdef double nearest = INFINITY, furthest = -INFINITY
        if self.high > self.low:
            near.search(self.history, context)
        else:
            near.n = 0
        for i in range(near.n):
            self.arms[i] = self.history.arms[near.rows[i]]
            self.successes[i] = (
                (self.history.rewards[near.rows[i]] - self.low) / (self.high - self.low)
            )
            nearest, furthest = min(nearest, near.distances[i]), max(furthest, near.distances[i])
        self.width = max(furthest - nearest, 1e-12)
        for kind in range(N_KERNELS if near.n else 0):
            for i in range(near.n):
                self.kernels[kind][i] = (nearest - near.distances[i]) * (DECAYS[kind] / self.width)
            kernels.exps(self.kernels[kind], near.n)
            self.success_totals[kind] = 0
            for i in range(near.n):
                self.success_totals[kind] += self.kernels[kind][i] * self.successes[i]

    cdef Correction correction(self, int64_t arm, double prediction) noexcept:
        """The terms pull the prediction to the arm's own average nearby; down where other arms
        succeeded; up where it did; and down where it failed."""
        cdef Correction out
        memset(&out, 0, sizeof(Correction))
        if self.near.n == 0:
            return out
        cdef double rounds[2]
        cdef double successes[2]
        cdef Py_ssize_t i, kind
        cdef double span = self.high - self.low, expected = (prediction - self.low) / span
        cdef double own, failures, everyone
        cdef double *terms
        rounds[:], successes[:] = [0, 0], [0, 0]
        for i in range(self.near.n):
            if self.arms[i] == arm:
                for kind in range(N_KERNELS):
                    rounds[kind] += self.kernels[kind][i]
                    successes[kind] += self.kernels[kind][i] * self.successes[i]
        for kind in range(N_KERNELS):
            own, everyone = successes[kind], self.success_totals[kind]
            failures, terms = rounds[kind] - own, out.terms + TERMS_PER_KERNEL * kind
            terms[0] = span * (own - rounds[kind] * expected) / (rounds[kind] + PRIOR_ROUNDS)
            terms[1] = span * expected * (own - everyone) / (everyone + PRIOR_ROUNDS)
            terms[2] = span * (1 - expected) * own / (everyone + PRIOR_ROUNDS)
            terms[3] = span * -expected * failures / (failures + PRIOR_ROUNDS)
        for i in range(N_TERMS):
            out.total += out.terms[i] * self.mixture.mean[i]
        out.rounds = rounds[<int> WIDE]
        return out

    cdef void update(
        self, Tokens context, int64_t arm, double prediction, double reward, double noise
    ) noexcept:
        cdef Correction used = self.correction(arm, prediction)
        if self.near.n > 0 and noise > 0:
            self.mixture.observe(used.terms, reward - prediction, noise, 0)
            learn_relevance(self, arm, (reward - prediction - used.total) / sqrt(noise))
        if self.history.n_added == 0:
            self.low = self.high = reward
        self.low, self.high = min(self.low, reward), max(self.high, reward)
        self.history.add(context, arm, reward)
