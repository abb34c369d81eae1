"""The agent that runs a race from the start, and its sampling rule."""

from libc.math cimport NAN, isfinite

from fastbandit_core.agent cimport Outcome, check_probabilities, check_probability, to_number
from fastbandit_core.base.arm_indices cimport ArmIndices
from fastbandit_core.base.arms cimport Arms
from fastbandit_core.base.component cimport require_built
from fastbandit_core.base.interrupts cimport InterruptGuard
from fastbandit_core.base.whole_batches cimport ROW_COST, change_whole
from fastbandit_core.best_arm.agent cimport ArmSearch
from fastbandit_core.best_arm.rule cimport SearchRule
from fastbandit_core.finite.agent cimport read_rewards
from fastbandit_core.finite.rule cimport SamplingRule
from fastbandit_core.rng cimport Rng, below, uniform
from fastbandit_core.stopping.sequential_test cimport SequentialTest

from fastbandit_core.base import checks


cdef class UniformOverLive(SearchRule):
    """Each choice is independent, and gives every live arm the same probability."""

    def __init__(self, stats, settings, SequentialTest test not None):
        SamplingRule.__init__(self, stats, settings, means_only=True)
        self.test, self.yields_to_test, self.planned = test, True, self.posterior.weights

    cdef Py_ssize_t select(self, Rng *rng) noexcept nogil:
        return self.test.live.order[below(rng, self.test.live.size)]

    cdef void draw_scores(
        self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(n):
            out[i] = self.test.live.has(arms[i]) + uniform(rng)


cdef int learn_predicted(
    RaceSearch race, Py_ssize_t arm, double reward, double prediction
) except -1:
    """The reward must have been accepted."""
    cdef Outcome outcome = Outcome(arm, reward, 0, NULL)
    race.test.prediction = prediction
    race.learn(&outcome)
    race.test.prediction = NAN
    return 0


cdef learn_rows(
    RaceSearch race, ArmIndices arms, const double[::1] rewards, const double[::1] predictions,
    InterruptGuard guard,
):
    cdef Py_ssize_t row
    for row in range(arms.n):
        learn_predicted(race, arms.at[row], rewards[row], predictions[row])
        if row % 1024 == 0:
            guard.poll(1024 * ROW_COST)
    race.conclude()


cdef learn_batch(RaceSearch race, ArmIndices arms, rewards, predictions):
    change_whole(
        race, arms.n, &race.stats.rounds,
        lambda learner, guard: learn_rows(learner, arms, rewards, predictions, guard),
    )


cdef class RaceSearch(ArmSearch):
    def update(self, arm, reward, probability=None, *, prediction=None):
        """Learn from one reward, for any arm and however late.

        `prediction` is a guess at that reward which does not depend on the arm, such as the
        visitor's past spending. A good one saves samples, and a bad one does no other harm.
        """
        require_built(self)
        cdef double value = self.accepted(to_number("reward", reward), -1), guess = NAN
        cdef Py_ssize_t position = 0
        cdef Arms names = None
        if prediction is not None:
            guess = to_number("prediction", prediction)
            if not isfinite(guess):
                raise ValueError(f"prediction must be finite, got {guess}")
        if probability is not None:
            check_probability(probability)
        while names is not self.names:  # The arms may change while a label is being hashed.
            names = self.names
            position = names.position(arm)
        learn_predicted(self, position, value, guess)
        self.conclude()

    def update_many(self, arms, rewards, probabilities=None, *, predictions=None):
        """Learn from a batch: all of it, or none if any row is bad. Rows match by position.

        `predictions` has a guess at each reward, as for `update`.
        """
        if predictions is None:
            return ArmSearch.update_many(self, arms, rewards, probabilities)
        require_built(self)
        cdef ArmIndices indices
        cdef const double[::1] values, guesses
        cdef Py_ssize_t row
        with self.lock:
            indices = self.names.read("arms", arms)
            rewards = self.names.align("rewards", rewards, arms, indices)
            predictions = self.names.align("predictions", predictions, arms, indices)
            values = read_rewards(self, rewards, indices.n)
            guesses = checks.numbers("predictions", predictions, 1)
            check_probabilities(probabilities, indices.n)
            if guesses.shape[0] != indices.n:
                raise ValueError(f"there are {indices.n} arms but {guesses.shape[0]} predictions")
            for row in range(indices.n):
                if not isfinite(guesses[row]):
                    place = checks.place("predictions", (row,))
                    raise ValueError(f"{place} must be finite, got {guesses[row]}")
            learn_batch(self, indices, values, guesses)

    @property
    def live(self):
        """The labels of the arms that have not been beaten, in order."""
        require_built(self)
        with self.lock:
            return [self.label(arm) for arm in range(self.n_arms) if self.test.live.has(arm)]
