"""One linear agent for each arm, over a context that they share."""

import copy

import numpy as np

from cpython.sequence cimport PySequence_Fast_ITEMS
from libc.math cimport INFINITY
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from fastbandit_core.agent cimport Outcome
from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.base.saved_data cimport SavedData
from fastbandit_core.linear.stacking cimport export_arms, import_arms
from fastbandit_core.linear.action_distribution cimport Rule, pick, refuse_overflow, with_share
from fastbandit_core.linear.base cimport SLOW, branch
from fastbandit_core.numerics.ud_covariance cimport padded
from fastbandit_core.linear.posterior cimport LinearPosterior
from fastbandit_core.linear.scales cimport keep_moments, DOUBT, has_outgrown, noise_guess
from fastbandit_core.numerics.moments cimport add_moments, add_value
from fastbandit_core.rng cimport next_bits, normal
from fastbandit_core.base.state cimport all_arrays, copy_state

from fastbandit_core.base import checks


cdef class Panel(FeatureAgent):
    cdef build(self):
        agent = self.settings["agent"]
        if not isinstance(agent, LinearAgent):
            raise TypeError(f"agent must be one such as LinearTS(dim), got {checks.show(agent)}")
        if agent._overridden:
            raise TypeError(f"PerArm would not call {type(agent).__name__}'s own select and update")
        self.model = self.settings["agent"] = copy.copy(agent)
        self.build_reader(self.model.posterior, &self.shared)
        self.reader.learn_names(self.model.reader)
        keep_moments(self, "rewards", &self.shared.rewards)
        keep_moments(self, "rescaled_at", &self.scaled_to)
        names = Arms(self.settings["arms"])
        self.agents, self.context = (), aligned(padded(self.dim))
        self.seat(names, np.full(names.n, -1, np.intp))

    cdef export_data(self, SavedData saved):
        for name, array in self.data_arrays.items():
            saved.put(name, array)
        self.reader.export_data(saved.under("columns"))
        export_arms(self.agents, saved.under("arms"))

    cdef import_data(self, SavedData saved):
        for name, array in self.data_arrays.items():
            array[...] = saved.get(name, array.shape, array.dtype)
        self.reader.import_data(saved.under("columns"))
        import_arms(self.agents, saved.under("arms"))

    cdef seat(self, Arms names, sources):
        cdef Py_ssize_t i, _, kept = 0, n = names.n
        cdef const Py_ssize_t[::1] before = sources
        cdef Rule rule = self.model.rule
        with_share(&rule, max(self.settings["min_share"], self.model.min_share), n)
        size = sum([array.size + 100 for array in all_arrays(self.model)])
        checks.cells("the arms' agents", n * size)
        while kept < n and before[kept] == kept:
            kept += 1
        cdef tuple agents = self.agents[:kept] + tuple(
            [self.newcomer() if before[i] < 0 else self.agents[before[i]] for i in range(kept, n)]
        )
        cdef dict parts = self.parts.copy()  # the arms come last, named by position
        for _ in range(kept, self.n_arms):
            parts.popitem()
        for i in range(kept, n):
            parts[str(i)] = agents[i]
        settings = {**self.settings, "arms": names.labels or n}
        cdef double[::1] scores = aligned(n)
        _outgoing = self.names, self.parts, self.settings, self.laws

        # No Python code runs from here on, so another thread's step comes before or after it all.
        self.names, self.n_arms, self.agents, self.rule = names, n, agents, rule
        self.members = PySequence_Fast_ITEMS(agents)
        self.parts, self.settings = parts, settings
        self.scores, self.laws, self.n_posteriors = scores, None, n
        self.form = Offer(n, NULL, NULL, self.dim, True, False)
        self.pool.rewards = Moments(0, 0, 0)
        cdef LinearAgent member
        for i in range(n):
            member = agents[i]
            member.posterior.pool = self.pool
            add_moments(&self.pool.rewards, member.posterior.own.rewards)
        if not self.built:
            self.scaled_to = self.pool.rewards
            return
        cdef uint64_t key[4]
        for i in range(n):
            if before[i] < 0:
                member = agents[i]
                key[:] = [next_bits(&self.rng), next_bits(&self.rng), 0, 0]
                member.start(key, 0)
                if self.pool.rewards.weight > 0:
                    member.posterior.rescale(&member.rng)
        self.follow_scale()

    cdef LinearAgent newcomer(self):
        cdef LinearAgent member = self.model.blank()
        if self.posterior.count > 0:
            copy_state(member, self.model)
        return member

    cdef void follow_scale(self) noexcept:
        cdef Moments *now = &self.pool.rewards
        if has_outgrown(now, &self.scaled_to) or has_outgrown(&self.scaled_to, now):
            self.rescale()

    cdef int begin(self) except -1 nogil:
        cdef Py_ssize_t arm
        for arm in range(self.n_arms):
            branch(&self.rng, 2 + arm, &(<LinearAgent> self.members[arm]).rng)
            (<LinearAgent> self.members[arm]).begin()
        return 0

    cdef accept(self, const Offer *offer):
        if offer.features == NULL or not offer.shared:
            raise ValueError("PerArm needs an environment with one context for all arms")
        if offer.n_options != self.n_arms:
            raise ValueError(
                f"the agent has {self.n_arms} arms, but the environment has {offer.n_options}"
            )
        FeatureAgent.accept(self, offer)

    cdef void pool_noise(self) noexcept nogil:
        cdef double freedom = DOUBT, squares = freedom * noise_guess(&self.pool.rewards)
        cdef Py_ssize_t arm
        for arm in range(self.n_arms):
            (<LinearAgent> self.members[arm]).posterior.tally(&squares, &freedom)
        self.pool.noise = squares / freedom

    cdef const double *pad(self, const double *context) noexcept nogil:
        return <double *> memcpy(&self.context[0], context, self.dim * sizeof(double))

    cdef void score(self, const Offer *offer, Rng *rng, double *out) noexcept nogil:
        cdef Py_ssize_t i, arm
        for i in range(offer.n_options):
            arm = i if offer.available == NULL else offer.available[i]
            (<LinearAgent> self.members[arm]).score_each(offer.features, 1, rng, out + i)

    cdef void score_hopefuls(self, const Offer *offer) noexcept nogil:
        cdef Py_ssize_t i
        cdef PyObject *arm
        cdef double score, luck, best = -INFINITY
        cdef const double *context = Panel.pad(self, offer.features)
        for i in range(offer.n_options):
            arm = Panel.posterior_of(self, i if offer.available == NULL else offer.available[i])
            score, luck = (<LinearPosterior> arm).centre(context), normal(&self.rng)
            if luck > 0 or score >= best:
                luck *= (<LinearPosterior> arm).reach()
                score += luck * (<LinearPosterior> arm).deviation(context)
            self.scores[i], best = score, max(score, best)

    cdef Py_ssize_t choose(self, const Offer *offer) except -1 nogil:
        Panel.pool_noise(self)
        if self.model.random and self.posterior.n_normals > 0:
            Panel.score_hopefuls(self, offer)
        else:
            Panel.score(self, offer, &self.rng, &self.scores[0])
        cdef Py_ssize_t i = pick(&self.rule, &self.scores[0], offer.n_options, &self.rng)
        if i < 0:
            refuse_overflow()
        return i if offer.available == NULL else offer.available[i]

    cdef PyObject *posterior_of(self, Py_ssize_t arm) noexcept nogil:
        return <PyObject *> (<LinearAgent> self.members[arm]).posterior

    cdef void absorb(self, const Outcome *outcome) noexcept nogil:
        cdef Py_ssize_t arm
        add_value(&self.pool.rewards, outcome.reward, self.posterior.discount)
        (<LinearAgent> self.members[outcome.arm]).absorb(outcome)
        for arm in range(self.n_arms if self.posterior.discount < 1 else 0):
            if arm != outcome.arm:
                (<LinearAgent> self.members[arm]).posterior.age(&self.rng)
        if has_outgrown(&self.pool.rewards, &self.scaled_to):
            self.rescale()

    cdef void rescale(self) noexcept nogil:
        cdef Py_ssize_t arm
        self.scaled_to = self.pool.rewards
        for arm in range(self.n_arms):
            (<LinearAgent> self.members[arm]).posterior.rescale(&self.rng)

    cdef double shared_stall(self, Py_ssize_t n, const double *rewards) noexcept:
        cdef double cost = self.n_arms * self.posterior.refit_cost
        cdef Moments pooled = self.pool.rewards
        cdef Py_ssize_t i
        if cost <= SLOW:
            return 0
        for i in range(n):
            add_value(&pooled, rewards[i], self.posterior.discount)
            if has_outgrown(&pooled, &self.scaled_to):
                return cost
        for i in range(self.n_arms if self.posterior.discount < 1 else 0):
            if (<LinearAgent> self.members[i]).posterior.nears_refit(NULL, 0, n):
                return cost
        return 0
