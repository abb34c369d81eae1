"""Choosing among rows of features by one posterior."""

from libc.float cimport DBL_MAX
from libc.math cimport sqrt
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy, memset

from fastbandit_core.agent cimport Offer
from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.linear.action_distribution cimport Rule, or_any, pick, refuse_overflow, with_share
from fastbandit_core.linear.base cimport branch
from fastbandit_core.numerics.ud_covariance cimport padded
from fastbandit_core.numerics.joint_normal cimport LANES, argmax_by_lane
from fastbandit_core.rng cimport NORMAL, normal


cdef class Scorer(FeatureAgent):
    def __dealloc__(self):
        free(self.scores)

    cdef build_on(self, LinearPosterior posterior):
        self.build_reader(self.keep_part("posterior", posterior), &posterior.own)
        self.weights = aligned(padded(self.dim))
        self.keep_rng("sampler", &self.sampler)
        self.keep_count("unseeded", &self.unseeded)
        self.min_share = self.settings["min_share"]
        self.random, self.is_linear, self.aims = True, True, self.min_share == 0

    cdef int begin(self) except -1 nogil:
        branch(&self.rng, 0, &self.sampler)
        self.unseeded = False
        if self.posterior.count == 0:
            self.posterior.begin(&self.rng)
        return 0

    cdef accept(self, const Offer *offer):
        if offer.features == NULL:
            raise ValueError("this agent needs features, and the environment has none")
        if offer.shared:
            raise ValueError("the environment has one context for all arms: use PerArm(agent, n)")
        FeatureAgent.accept(self, offer)
        if offer.sphere:
            self.require_aim()

    cdef require_aim(self):
        if not self.aims:
            raise ValueError("this agent chooses among finitely many options, not on a sphere")

    cdef Py_ssize_t choose(self, const Offer *offer) except -1 nogil:
        if offer.sphere:
            self.point(<double *> offer.features)
            return 0
        cdef Py_ssize_t choice = self.try_choice(offer.features, offer.n_options)
        return choice if choice >= 0 else refuse_overflow()

    cdef double *room_for(self, Py_ssize_t n) except NULL nogil:
        cdef void *grown
        if n > self.room:
            grown = realloc(self.scores, n * sizeof(double))
            if grown == NULL:
                with gil:
                    raise MemoryError
            self.scores, self.room = <double *> grown, n
        return self.scores

    cdef Py_ssize_t try_choice(self, const double *rows, Py_ssize_t n) except -2 nogil:
        return Scorer.try_rows(self, Rows(rows, n, False, False))

    cdef bint takes_any_layout(self) noexcept:
        # A feature with no unit yet takes one from the rows on offer.
        return self.is_linear and self.posterior.scales.unseen == 0

    cdef Py_ssize_t try_rows(self, Rows rows) except -2 nogil:
        cdef Py_ssize_t n = rows.n
        cdef double *scores = self.room_for(n)
        cdef Rule rule = self.rule
        if self.min_share > 0:
            with_share(&rule, self.min_share, n)
        # A refusal puts the stream back. Where the normals in stock will do, that is one count.
        cdef Rng before
        cdef Py_ssize_t left = self.rng.left[<int> NORMAL]
        cdef bint stocked = rule.temperature == 0 and (
            not self.random or 0 < self.posterior.n_normals <= left
        )
        if not stocked:
            memcpy(&before, &self.rng, sizeof(Rng))
        if rows.single or rows.by_column:
            self.aim(NULL, 0, &self.rng)
            kernels.table_dots(
                rows.data, rows.single, rows.by_column, n, self.dim, &self.weights[0], scores
            )
        else:
            self.score(rows.data, n, &self.rng, scores)
        cdef Py_ssize_t choice = pick(&rule, scores, n, &self.rng)
        if choice < 0 and stocked:
            self.rng.left[<int> NORMAL] = left
        elif choice < 0:
            self.rng = before
        return choice

    cdef Py_ssize_t work_for_draws(self, Py_ssize_t n) noexcept:
        return (padded(self.dim) + n) * LANES + 2 * n

    cdef bint draw_winners(
        self, const double *rows, Py_ssize_t n, Rng *rng, double *work, Py_ssize_t *out
    ) noexcept:
        cdef double *scores = work + padded(self.dim) * LANES
        cdef double *shifts = scores + n * LANES
        self.posterior.many_weights(self.posterior.reach(), rows, n, rng, work)
        kernels.product(rows, n, self.dim, self.dim, work, LANES, scores)
        if not kernels.all_within(scores, n * LANES, DBL_MAX):
            return False
        memset(shifts, 0, n * sizeof(double))
        argmax_by_lane(scores, shifts, n, shifts + n, rng, out)
        return True

    cdef int choose_many(
        self, const double *rows, Py_ssize_t n, double *work, Py_ssize_t *out
    ) except -1:
        cdef Rule rule = self.rule
        cdef Py_ssize_t lane
        with_share(&rule, self.min_share, n)
        if not self.draw_winners(rows, n, &self.rng, work, out):
            refuse_overflow()
        for lane in range(LANES):
            out[lane] = or_any(&rule, out[lane], n, &self.rng)
        return 0

    cdef void aim(self, const double *rows, Py_ssize_t n, Rng *rng) noexcept nogil:
        cdef double spread = self.posterior.reach() if self.random else 0
        self.posterior.weights(spread, rows, n, rng, &self.weights[0])

    cdef void score(self, const double *rows, Py_ssize_t n, Rng *rng, double *out) noexcept nogil:
        self.aim(rows, n, rng)
        kernels.row_dots(rows, n, self.dim, &self.weights[0], out)

    cdef void score_each(
        self, const double *rows, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil:
        if self.random:
            self.posterior.draw_each(self.posterior.reach(), rows, n, rng, out)
        else:
            self.posterior.predict(rows, n, out)

    cdef void point(self, double *out) noexcept nogil:
        """The unit vector with the highest score; any at random, if all score alike."""
        cdef double *weights = &self.weights[0]
        cdef double peak = 0, square = 0
        cdef Py_ssize_t j
        self.aim(NULL, 0, &self.rng)
        for j in range(self.dim):
            peak = max(peak, abs(weights[j]))
        for j in range(self.dim):
            out[j] = weights[j] / peak if peak > 0 else normal(&self.rng)
            square += out[j] * out[j]
        for j in range(self.dim):
            out[j] *= 1 / sqrt(square)
