"""The calls of a contextual bandit. Each encodes its contexts first, and then takes the lock."""

from collections.abc import Mapping
from contextlib import nullcontext, suppress

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from cpython.pythread cimport PyThread_get_thread_ident
from libc.math cimport fabs
from libc.stdint cimport uint64_t

from fastbandit_core.agent cimport Agent, Offer, check_probabilities, check_probability, to_number
from fastbandit_core.base.arms cimport Arms
from fastbandit_core.base.component cimport Component, require_built
from fastbandit_core.base.interrupts cimport InterruptGuard, guard_reading
from fastbandit_core.base.state cimport copy_state
from fastbandit_core.contextual.choices cimport NormalScores
from fastbandit_core.contextual.encoding cimport LastContext, encode
from fastbandit_core.contextual.model cimport RewardModel
from fastbandit_core.contextual.tokens cimport Tokens, combine, combine_real
from fastbandit_core.linear.action_distribution cimport Exploration, apply_min_share
from fastbandit_core.rng cimport Rng

from fastbandit_core.base import checks
from fastbandit_core.base.forks import delaying_forks
from fastbandit_core.contextual.rows import is_one_row, many_rows

cdef double LARGEST = checks.LARGEST


cdef list encode_many(contexts):
    cdef list encoded = []
    for row, context in enumerate(many_rows("contexts", contexts)):
        PyErr_CheckSignals()
        encoded.append(encode(f"contexts[{row}]", context))
    return encoded


cdef list encode_arms(Arms names, Py_ssize_t n_added, features):
    """Encode the features of the last arms, which have none if `features` is None."""
    if features is None:
        return [Tokens()] * n_added
    return [
        encode(f"arms[{checks.show(label)}]", {} if row is None else row)
        for label, row in zip(names.listed()[names.n - n_added:], features, strict=True)
    ]


cpdef learning_order(list contexts, const Py_ssize_t[::1] arms, const double[::1] rewards):
    """Return an order for a batch that looks shuffled, and depends on its rows alone.

    Equal rows are spread evenly through it.
    """
    cdef uint64_t[::1] digests = np.empty(len(contexts), np.uint64)
    cdef Py_ssize_t row
    for row in range(min(len(contexts), len(arms), len(rewards))):
        digest = combine((<Tokens?> contexts[row]).digest(), arms[row])
        digests[row] = combine_real(digest, rewards[row])
    order = np.argsort(digests.base)
    distinct, first, counts = np.unique(digests.base[order], return_index=True, return_counts=True)
    ranks = np.arange(len(order)) - np.repeat(first, counts)
    places = (ranks + np.repeat(distinct / 2.0**64, counts)) / np.repeat(counts, counts)
    return order[np.argsort(places, kind="stable")]


cdef class ContextualBandit(Agent):
    cdef Arms names
    cdef RewardModel model
    cdef LastContext last
    cdef double explore, min_share
    # A signal handler may run in the middle of a long call. This is that call's thread, or else 0.
    cdef long busy_thread

    cdef build(self):
        settings, self.last = self.settings, LastContext()
        self.explore = settings["explore"] = checks.real("explore", settings["explore"], 0, 1e6)
        self.min_share = checks.real("min_share", settings["min_share"], 0, 1)
        settings["min_share"] = self.min_share
        settings["max_weights"] = checks.count("max_weights", settings["max_weights"], 256, 2**26)
        self.set_model(RewardModel(settings["max_weights"]))
        arms = settings["arms"]
        cdef Arms names = Arms(list(arms) if isinstance(arms, Mapping) else arms)
        features = list(arms.values()) if isinstance(arms, Mapping) else None
        self.set_arms(names, np.full(names.n, -1), encode_arms(names, names.n, features))

    cdef set_model(self, RewardModel model):
        self.model = self.keep_part("", model)

    cdef set_arms(self, Arms names, sources, list added):
        cdef Exploration exploration = Exploration(0, 0)
        apply_min_share(&exploration, self.min_share, names.n)
        settings = {**self.settings, "arms": names.labels or names.n}
        with delaying_forks:
            self.model.rearrange(sources, added)
            self.names, self.settings = names, settings

    cdef Component duplicate(self):
        """The model's arrays grow, so a copy of the registered ones would not be all of it."""
        cdef ContextualBandit clone
        with self.lock:
            clone = self.blank()
            copy_state(clone, self)
            clone.set_model(self.model.copy())
        return clone

    def reset(self, seed=None):
        """Forget all rewards, and start the random stream that `seed` gives a new agent."""
        require_built(self)
        cdef ContextualBandit new
        with self.lock_for_change():
            new = self.clone({"seed": seed})
            new.model.set_arms(self.model.arms, new.model.arm_means)
            self.set_model(new.model)
            copy_state(self, new)

    cdef accept(self, const Offer *offer):
        if offer.features == NULL or not offer.shared:
            raise ValueError("ContextualBandit needs an environment with one context for all arms")
        if offer.n_options != self.names.n:
            raise ValueError(
                f"the agent has {self.names.n} arms, but the environment has {offer.n_options}"
            )

    @property
    def _takes_raw_contexts(self):
        """Studies and logs then pass it Python objects, through its `select` and `update`."""
        return True

    cdef int refuse_if_busy(self) except -1:
        if self.busy_thread == PyThread_get_thread_ident():
            raise RuntimeError("an agent cannot be used from inside one of its own calls")
        return 0

    cdef NormalScores scores(self, Tokens context, available, k):
        """The caller holds the lock."""
        cdef NormalScores scores = NormalScores.__new__(NormalScores)
        scores.offer(self.names, available, k)
        apply_min_share(&scores.exploration, self.min_share, scores.n)
        self.refuse_if_busy()
        self.busy_thread = PyThread_get_thread_ident()
        try:
            self.model.read(context)
            scores.predict(self.model, self.explore)
        finally:
            self.busy_thread = 0
        return scores

    def select(self, context, available=None):
        """Choose one arm for this context, from `available` if that is given."""
        require_built(self)
        tokens = self.last.encode(context)
        with self.lock:
            return self.scores(tokens, available, None).select(&self.rng)

    def decide(self, context, available=None, draws=256):
        """Choose as `select` does. Return the arm and the probability that it had.

        The probability is exact, so `draws` is not used.
        """
        require_built(self)
        draws, tokens = checks.count("draws", draws), self.last.encode(context)
        with self.lock:
            return self.scores(tokens, available, None).decide(draws, &self.rng)

    def select_top(self, context, k, available=None):
        """Choose k distinct arms at once, best first, by one draw."""
        require_built(self)
        k, tokens = checks.count("k", k, 0), self.last.encode(context)
        with self.lock:
            return self.scores(tokens, available, k).select_top(k, &self.rng)

    def probabilities(self, context, available=None, draws=20_000):
        """The probability that `select(context, available)` returns each arm now.

        It is exact, so `draws` is not used. The agent's random stream does not move.
        """
        require_built(self)
        draws, tokens = checks.count("draws", draws), self.last.encode(context)
        with self.lock:
            return self.scores(tokens, available, None).all_probabilities(draws, NULL)

    def select_many(self, contexts):
        """Choose an arm for each row, with no feedback between them. Return them as an array."""
        require_built(self)
        cdef list rows = encode_many(contexts)
        cdef Py_ssize_t[::1] choices = np.empty(len(rows), np.intp)
        cdef Py_ssize_t row
        cdef NormalScores scores
        cdef Rng rng
        with self.lock:
            rng = self.rng
            for row in range(len(rows)):
                PyErr_CheckSignals()
                scores = self.scores(rows[row], None, None)
                choices[row] = scores.choose(&scores.exploration, &rng)
            self.rng = rng
            return self.names.labels_at(choices.base)

    cdef list encode_one_or_many(self, contexts):
        if is_one_row(contexts):
            return [encode("context", contexts)]
        if isinstance(contexts, Mapping):
            with suppress(TypeError, ValueError):
                tokens = encode("context", contexts)
                if self.model.regression.knows_lists(tokens):
                    return [tokens]
        return encode_many(contexts)

    def predict(self, contexts):
        """The mean reward that each arm expects: one row per context, one column per arm.

        A dict of lists of one length is a table, unless the agent has learned from tags or
        embeddings under those keys.
        """
        require_built(self)
        cdef list rows = self.encode_one_or_many(contexts)
        cdef double[:, ::1] out
        cdef Py_ssize_t row, arm
        with self.lock:
            self.refuse_if_busy()
            checks.cells("the predictions", len(rows) * self.names.n)
            out = np.empty((len(rows), self.names.n))
            for row in range(len(rows)):
                for arm in range(self.names.n):
                    if arm % 64 == 0:
                        PyErr_CheckSignals()
                        self.model.read(rows[row])  # A signal handler may have changed the model.
                    out[row, arm] = self.model.predict(arm).mean
        return out.base

    def update(self, arm, context, reward, probability=None):
        """Learn from one reward, for any arm and however late.

        `probability` is the one that `decide` gave. It is checked, and not needed.
        """
        require_built(self)
        cdef double value = to_number("reward", reward)
        if not fabs(value) <= LARGEST:
            checks.real("reward", value)
        if probability is not None:
            check_probability(probability)
        tokens = self.last.encode(context)
        with self.lock:
            self.refuse_if_busy()
            self.model.update(self.names.position(arm), tokens, value)

    def update_many(self, arms, contexts, rewards, probabilities=None):
        """Learn from a batch: all of it, or none if any row is bad. Its order does not matter."""
        require_built(self)
        with self.lock_for_change():
            positions = self.names.read("arms", arms)
            values = checks.reals("rewards", self.names.align("rewards", rewards, arms, positions))
            probabilities = self.names.align("probabilities", probabilities, arms, positions)
            check_probabilities(probabilities, len(values))
            if positions.n != len(values):
                raise ValueError(f"there are {positions.n} arms but {len(values)} rewards")
            rows = encode_many(self.names.align_rows("contexts", contexts, arms, positions))
            if len(rows) != len(values):
                raise ValueError(f"there are {len(rows)} contexts but {len(values)} rewards")
            self.learn_batch(rows, positions.array(), np.array(values))

    cdef learn_batch(self, list contexts, const Py_ssize_t[::1] arms, const double[::1] rewards):
        """A long batch is taught to a copy, so that Ctrl-C leaves the agent as it was."""
        cdef const Py_ssize_t[::1] order = learning_order(contexts, arms, rewards)
        cdef Py_ssize_t i, row
        cdef double cost = 0
        for row in range(len(contexts)):
            cost += self.model.cost(contexts[row])
        cdef InterruptGuard guard = guard_reading(cost)
        cdef RewardModel model = self.model.copy() if guard.is_long else self.model
        self.busy_thread = PyThread_get_thread_ident()
        try:
            with nullcontext() if guard.is_long else delaying_forks:
                for i in range(len(contexts)):
                    row = order[i]
                    model.update(arms[row], contexts[row], rewards[row])
                    guard.poll(model.cost(contexts[row]))
        finally:
            self.busy_thread = 0
        self.set_model(model)

    def _rearrange(self, change, features):
        """`change` takes the arms and returns what `Arms.plus` or `Arms.minus` does."""
        require_built(self)
        with self.lock_for_change():
            names, sources = change(self.names)
            self.set_arms(names, sources, encode_arms(names, (sources < 0).sum(), features))

    @property
    def arms(self):
        """The arms' labels, in order."""
        require_built(self)
        return self.names.listed()

    @property
    def counts(self):
        """How many rewards each arm has had."""
        require_built(self)
        return np.array(self.model.arm_means.counts)

    @property
    def means(self):
        """Each arm's mean reward; NaN if it has had none."""
        require_built(self)
        arms = self.model.arm_means
        return np.where(np.asarray(arms.counts) > 0, arms.means, np.nan)
