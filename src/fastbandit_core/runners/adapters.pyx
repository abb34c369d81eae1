"""Users' Python agents and environments, wrapped in the compiled interfaces.

Each run takes a deep copy of the object as given, and reseeds every generator found inside it.
"""

import copy
import random
import sys
from collections.abc import Mapping

import numpy as np

from cpython.bytearray cimport PyByteArray_FromStringAndSize
from libc.math cimport NAN, fabs
from libc.stdint cimport uint64_t
from libc.string cimport memcmp, memcpy

from fastbandit_core.base.component cimport Component
from fastbandit_core.agent cimport Agent, Offer, Outcome, to_number
from fastbandit_core.base.arrays cimport address
from fastbandit_core.environment cimport Environment
from fastbandit_core.base.arms cimport Arms
from fastbandit_core.rng cimport Rng, next_bits, seed_stream

from fastbandit_core.base import checks
from fastbandit_core.rng import seed_key

cdef double LARGEST = checks.LARGEST


def first_run_seed(seed):
    """Return the seed that run 0 of a study gives `_start_run`, so a manual loop can match it."""
    cdef const uint64_t[::1] key = seed_key(seed)
    cdef Rng rng
    seed_stream(&rng, &key[0], 0)
    return next_bits(&rng)


cdef reseeded_copy(original, Rng *rng):
    copies = {}
    # Every NumPy generator brings a SeedSequence, which is used only if the user holds it too. They
    # draw from a side stream, so that they do not affect the other seeds.
    cdef Rng side
    seed_stream(&side, rng.generators.words[0], 0)
    torch_generator = getattr(sys.modules.get("torch"), "Generator", ())
    clone = copy.deepcopy(original, copies)
    # The memo of `deepcopy` lists all the originals under its own id.
    for item in copies.get(id(copies), ()):
        held = copies[id(item)]
        if isinstance(held, Component):
            held.reseed(next_bits(rng))
        elif hasattr(type(held), "_start_run"):  # A neural agent also redraws its weights.
            held._start_run(next_bits(rng))
        elif isinstance(held, np.random.BitGenerator):
            held.__init__(next_bits(rng))  # Setting its state would leave `spawn` as it was.
        elif isinstance(held, np.random.SeedSequence):
            held.__init__(next_bits(&side), pool_size=held.pool_size)
        elif isinstance(held, np.random.RandomState):
            if held.get_state(legacy=False)["bit_generator"] == "MT19937":  # Others refuse `seed`.
                held.seed(next_bits(rng) >> 32)
        elif isinstance(held, random.Random):
            held.seed(next_bits(rng))
        elif isinstance(held, torch_generator):
            held.manual_seed(next_bits(rng))
    return clone


cdef copy_of(const double *first, Py_ssize_t n):
    return np.frombuffer(PyByteArray_FromStringAndSize(<char *> first, n * sizeof(double)))


cdef write_direction(direction, Py_ssize_t dim, double *out):
    cdef const double[::1] values = checks.unit_vector("the agent's direction", direction, dim)
    memcpy(out, &values[0], dim * sizeof(double))


cdef bint can_call(method, int n_arguments) except -1:
    from inspect import signature

    try:
        signature(method).bind(*range(n_arguments))
    except TypeError:
        return False
    return True


cdef class AgentAdapter(Agent):
    cdef object agent
    cdef Arms names
    cdef bint sees_features, shared
    cdef bint takes_probability  # This is true for a subclass of ours whose `update` takes one.
    cdef Py_ssize_t dim
    cdef object read_context  # If this is set, it turns a context's numbers into the raw context.

    def _read_contexts_with(self, function):
        """`function(numbers, is_last_use)` returns the context that the numbers stand for."""
        self.read_context = function

    cdef context(self, const double *features, bint is_last_use):
        numbers = copy_of(features, self.dim)
        return numbers if self.read_context is None else self.read_context(numbers, is_last_use)

    cdef build(self):
        agent = self.settings["agent"]
        if isinstance(agent, type) or not (hasattr(agent, "select") and hasattr(agent, "update")):
            raise TypeError(f"an agent needs select() and update(), got {checks.show(agent)}")
        self.can_stop = agent._can_stop if isinstance(agent, Agent) else hasattr(agent, "done")
        if isinstance(agent, Agent):
            self.sign, self.tolerance = (<Agent> agent).sign, (<Agent> agent).tolerance
        self.keep_count("done", &self.done)

    cdef accept(self, const Offer *offer):
        agent = self.settings["agent"]
        if isinstance(agent, Agent):
            (<Agent> agent).accept(offer)
        if offer.sphere and not hasattr(agent, "direction"):
            raise ValueError("to choose on a sphere, the agent needs direction()")
        arms = getattr(agent, "arms", None)
        self.names = Arms(offer.n_options if arms is None else arms)
        if self.names.n != offer.n_options:
            raise ValueError(
                f"the agent has {self.names.n} arms, but the environment has {offer.n_options}"
            )
        self.shared, self.dim = offer.shared, offer.dim
        self.sees_features = offer.sphere or not can_call(agent.select, 0)
        if isinstance(agent, Agent):
            self.sees_features |= (<Agent> agent).form.dim > 0
            self.takes_probability = can_call(agent.update, 3)
        if self.sees_features and offer.features == NULL:
            raise ValueError("the agent's select() takes features, but the environment has none")
        if self.sees_features and offer.shared and not can_call(agent.update, 3):
            raise ValueError(
                "the environment has one context for all arms, so it needs an agent with "
                "update(arm, context, reward); this one takes a row of features for each option"
            )

    cdef int begin(self) except -1 nogil:
        with gil:
            if self.names is not None:
                self.agent = reseeded_copy(self.settings["agent"], &self.rng)
        return self.conclude()

    cdef int start(self, const uint64_t *key, uint64_t run) except -1 nogil:
        Agent.start(self, key, run)
        with gil:
            if isinstance(self.agent, Agent) and not self.agent._overridden:
                (<Agent> self.agent).start(key, run)  # So it plays as a compiled one would.
        return 0

    cdef Py_ssize_t choose(self, const Offer *offer) except -1 nogil:
        with gil:
            if offer.sphere:
                write_direction(self.agent.direction(), offer.dim, <double *> offer.features)
                return 0
            if not self.sees_features:
                arm = self.agent.select()
                if self.takes_probability:
                    self.probability = (<Agent> self.agent).probability
                return self.names.position(arm)
            if offer.shared:
                return self.names.position(self.agent.select(self.context(offer.features, False)))
            features = copy_of(offer.features, offer.n_options * offer.dim)
            return self.names.position(self.agent.select(features.reshape(-1, offer.dim)))

    cdef int learn(self, const Outcome *outcome) except -1 nogil:
        with gil:
            arm = outcome.arm if self.names.labels is None else self.names.labels[outcome.arm]
            if outcome.probability > 0:
                self.agent.update(arm, outcome.reward, outcome.probability)
            elif not self.sees_features:
                self.agent.update(arm, outcome.reward)
            elif self.shared:
                self.agent.update(arm, self.context(outcome.features, True), outcome.reward)
            else:
                self.agent.update(copy_of(outcome.features, self.dim), outcome.reward)
        return 0

    cdef int conclude(self) except -1 nogil:
        if self.can_stop:
            with gil:
                self.done = bool(getattr(self.agent, "done", False))
        return 0

    cdef Py_ssize_t answer(self) except -1 nogil:
        with gil:
            if hasattr(self.agent, "recommend"):
                return self.names.position(self.agent.recommend())
            if isinstance(self.agent, Agent):
                return (<Agent> self.agent).answer()
            raise TypeError("identify needs an agent with recommend()")


cdef class EnvironmentAdapter(Environment):
    cdef object env
    cdef double[:, ::1] rows
    # If the user's features are a dict, the offer holds only the round's number.
    cdef object raw_context
    cdef dict awaiting_rewards  # These are the raw contexts that an agent has chosen in, by round.

    @property
    def _is_raw(self):
        return self.raw_context is not None

    def _read_context(self, numbers, is_last_use):
        if self.raw_context is None:
            return numbers
        if is_last_use:
            return self.awaiting_rewards.pop(numbers[0])
        return self.awaiting_rewards.setdefault(numbers[0], self.raw_context)

    cdef build(self):
        env = self.settings["env"]
        if isinstance(env, type) or not (hasattr(env, "pull") and hasattr(env, "n_arms")):
            raise TypeError(f"an environment needs n_arms and pull(), got {checks.show(env)}")
        self.lay_out(checks.count("n_arms", env.n_arms))
        self.changes = True

    # The user's object is not registered state, so even a blank clone must begin.
    cdef Component blank(self):
        return self.clone({})

    cdef int validate_state(self) except -1:
        Environment.validate_state(self)
        return self.begin()

    cdef int begin(self) except -1 nogil:
        with gil:
            self.env, self.awaiting_rewards = reseeded_copy(self.settings["env"], &self.rng), {}
            if hasattr(self.env, "reset"):
                self.env.reset(next_bits(&self.rng) >> 32)  # Any generator takes a 32-bit seed.
        return self.advance()

    cdef double reward(self, Py_ssize_t arm) except? -1 nogil:
        cdef double reward
        with gil:
            reward = to_number("the reward", self.env.pull(arm))
            return reward if fabs(reward) <= LARGEST else checks.real("the reward", reward)

    cdef int advance(self) except -1 nogil:
        with gil:
            self.read_means(getattr(self.env, "means", None))
            self.read_features(getattr(self.env, "features", None))
        return 0

    cdef read_means(self, means):
        if means is None:
            self.truth[:] = NAN
            self.highest = self.lowest = NAN
            return
        cdef Py_ssize_t n = self.offer.n_options
        means = checks.numbers("the environment's means", means, 1)
        if len(means) != n:
            raise ValueError(f"the environment has {n} arms but {len(means)} means")
        if memcmp(&self.truth[0], address(means), n * sizeof(double)):
            memcpy(&self.truth[0], address(means), n * sizeof(double))
            self.rank()

    cdef read_features(self, features):
        if features is None and self.offer.features == NULL:
            return
        if self.built and isinstance(features, Mapping) != self._is_raw:
            raise ValueError("the environment's features must be a dict in every round, or in none")
        if isinstance(features, Mapping):
            self.raw_context = copy.deepcopy(features)  # The environment may change its own.
            features = [self.rows[0, 0] + 1 if self.built else 0.0]
        cdef bint shared = np.ndim(features) == 1
        rows = np.atleast_2d(checks.reals("the environment's features", features, 2 - shared))
        if not self.built and rows.size:
            self.rows = np.empty((1 if shared else self.offer.n_options, rows.shape[1]))
            self.offer.features, self.offer.dim = &self.rows[0, 0], rows.shape[1]
            self.offer.shared = shared
        if self.offer.features == NULL or rows.shape != (self.rows.shape[0], self.offer.dim):
            raise ValueError(
                "the environment's features must be one context or one row per arm, of the same "
                f"shape every round; got shape {np.shape(features)}"
            )
        np.asarray(self.rows)[:] = rows


def pass_raw_contexts(Agent agent not None, Environment env not None):
    """Let an agent that is driven from Python have the environment's contexts as they are."""
    cdef bint is_raw = getattr(env, "_is_raw", False)
    if isinstance(agent, AgentAdapter):
        wants_raw = getattr(agent.settings["agent"], "_takes_raw_contexts", False)
        if (is_raw or wants_raw) and hasattr(env, "_read_context"):
            agent._read_contexts_with(env._read_context)
    elif is_raw and agent.form.dim > 0:
        raise ValueError(
            f"{type(agent).__name__} needs a number for every feature, but the environment's "
            "contexts hold text, times or missing values: use ContextualBandit"
        )
