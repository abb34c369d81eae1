"""One posterior for each arm. Where the noise and the prior are learned, the arms pool them."""

import numpy as np

from cpython.sequence cimport PySequence_Fast_ITEMS
from libc.stdint cimport uint64_t

from fastbandit_core.base.saved_data cimport SavedData
from fastbandit_core.base.state cimport all_arrays, copy_state
from fastbandit_core.linear.base cimport branch
from fastbandit_core.linear.scales cimport NOISE_PRIOR_DOF, default_noise_variance, has_outgrown
from fastbandit_core.numerics.kernels.table cimport STREAMS
from fastbandit_core.numerics.moments cimport add_moments, add_value
from fastbandit_core.rng cimport next_bits, seed_stream

from fastbandit_core.base import checks

# The arms have different numbers of pending rows, so those are saved end to end, with counts.
cdef str PENDING_ROWS = "qr.pending_rows", PENDING_COUNTS = "qr.pending_counts"


cdef class Arm(Stateful):
    def __cinit__(self, LinearAgent template not None):
        if "particles" in template.settings:
            self.keep_rng("rng", &self.rng)
        else:  # It never draws, so its empty stock of variates, most of its size, is left out.
            self.keep_fields("rng", &self.rng, (4, <int> STREAMS), np.uint64)
            self.stream_names.append("rng")
        self.posterior = self.keep_part("", template._make_parts(dict(template.settings))[0])
        if template.posterior.count > 0:
            copy_state(self.posterior, template.posterior)


cdef inline void begin_arm(Arm arm) noexcept nogil:
    if arm.posterior.count == 0:
        arm.posterior.begin(&arm.rng)


cdef dict data_of(Arm arm):
    cdef SavedData saved = SavedData({})
    arm.export_data(saved)
    return saved.arrays


cdef class ArmPosteriors(Stateful):
    def __cinit__(self, LinearAgent template not None):
        self.template, self.arms = template, ()

    cdef export_data(self, SavedData saved):
        arms = [data_of(arm) for arm in self.arms]
        for name in arms[0]:
            arrays = [arm[name] for arm in arms]
            if name == PENDING_ROWS:
                saved.put(PENDING_COUNTS, np.array([len(rows) for rows in arrays], np.int64))
                arrays = np.concatenate(arrays)
            saved.put(name, arrays)

    cdef import_data(self, SavedData saved):
        stacked = {}
        for name, array in data_of(self.arms[0]).items():
            if name != PENDING_ROWS:
                stacked[name] = saved.get(name, (self.n, *array.shape), array.dtype)
                continue
            rows = saved.get(name, (-1, self.template.dim + 1))
            counts = saved.get(PENDING_COUNTS, (self.n,), np.int64)
            self.require(PENDING_COUNTS, counts.min() >= 0 and sum(counts.tolist()) == len(rows))
            stacked[name] = np.split(rows, counts.cumsum()[:self.n - 1])
        for i, arm in enumerate(self.arms):
            arrays = {name: np.asarray(stack[i]) for name, stack in stacked.items()}
            (<Arm> arm).import_data(SavedData(arrays))

    cdef tuple plan_arms(self, const Py_ssize_t[::1] sources):
        cdef Py_ssize_t i, n = sources.shape[0]
        size = sum([array.size + 100 for array in all_arrays(self.template)])
        checks.cells("the arms' agents", n * size)
        arms = [Arm(self.template) if sources[i] < 0 else self.arms[sources[i]] for i in range(n)]
        return tuple(arms), {str(i): arms[i] for i in range(n)}

    cdef void set_arms(self, tuple plan, const Py_ssize_t[::1] sources, Rng *rng) noexcept:
        cdef uint64_t key[4]
        cdef Py_ssize_t i
        cdef Arm arm
        self.arms, self.parts = plan
        self.n, self.items = len(self.arms), PySequence_Fast_ITEMS(self.arms)
        self.pooled.rewards = Moments(0, 0, 0)
        for arm in self.arms:
            arm.posterior.pooled = &self.pooled
            add_moments(&self.pooled.rewards, arm.posterior.own.rewards)
        if rng == NULL:
            self.rescaled_at = self.pooled.rewards
            return
        for i, arm in enumerate(self.arms):
            if sources[i] < 0:
                key[:] = [next_bits(rng), next_bits(rng), 0, 0]
                seed_stream(&arm.rng, key, 0)
                begin_arm(arm)
                if self.pooled.rewards.weight > 0:
                    arm.posterior.rescale(&arm.rng)
        self.rescale_if_needed(rng)

    cdef void begin(self, const Rng *rng) noexcept nogil:
        cdef Py_ssize_t arm
        for arm in range(self.n):
            branch(rng, 2 + arm, &(<Arm> self.items[arm]).rng)
            begin_arm(<Arm> self.items[arm])

    cdef void add(self, Py_ssize_t arm, const double *x, double y, Rng *rng) noexcept nogil:
        cdef double discount = self.template.posterior.discount
        cdef Py_ssize_t other
        add_value(&self.pooled.rewards, y, discount)
        (<LinearPosterior> posterior_at(self, arm)).add(x, y, &(<Arm> self.items[arm]).rng)
        for other in range(self.n if discount < 1 else 0):
            if other != arm:
                (<LinearPosterior> posterior_at(self, other)).discount_once(rng)
        if has_outgrown(&self.pooled.rewards, &self.rescaled_at):
            self.rescale(rng)

    cdef bint all_will_refit(self, Py_ssize_t n, const double *rewards) noexcept:
        cdef double discount = self.template.posterior.discount
        cdef Moments pooled = self.pooled.rewards
        cdef Py_ssize_t i
        for i in range(n):
            add_value(&pooled, rewards[i], discount)
            if has_outgrown(&pooled, &self.rescaled_at):
                return True
        for i in range(self.n if discount < 1 else 0):
            if (<LinearPosterior> posterior_at(self, i)).will_refit(NULL, 0, n):
                return True
        return False

    cdef void rescale_if_needed(self, Rng *rng) noexcept:
        cdef Moments *now = &self.pooled.rewards
        if has_outgrown(now, &self.rescaled_at) or has_outgrown(&self.rescaled_at, now):
            self.rescale(rng)

    cdef void rescale(self, Rng *rng) noexcept nogil:
        cdef Py_ssize_t arm
        self.rescaled_at = self.pooled.rewards
        for arm in range(self.n):
            (<LinearPosterior> posterior_at(self, arm)).rescale(rng)

    cdef void pool_noise(self) noexcept nogil:
        cdef double dof = NOISE_PRIOR_DOF
        cdef double squares = dof * default_noise_variance(&self.pooled.rewards)
        cdef Py_ssize_t arm
        for arm in range(self.n):
            (<LinearPosterior> posterior_at(self, arm)).add_residuals(&squares, &dof)
        self.pooled.noise_variance = squares / dof
