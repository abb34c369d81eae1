"""An agent as a policy to judge, or as a learner to replay."""

from __future__ import annotations

import copy
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from fastbandit.experiments.runner import compiled_agent
from fastbandit.linear import PerArm
from fastbandit.offline import logs, raw
from fastbandit_core.base import checks
from fastbandit_core.runners.offline import Player

if TYPE_CHECKING:
    from collections.abc import Sequence

    from fastbandit._typing import Floats, Integers, Seed

DRAWS = 16  # The noise of this many choices per context is part of the interval, and adds no bias.
PILOT = 500  # If two choices agree in this many contexts, one choice per context will do.
SLATE_DRAWS = 50_000  # Without contexts, all the rows share about this many slates.
MAX_REMEMBERED = 2**22  # The probabilities of offers that may come again take this many numbers.


class AgentPolicy:
    """A private copy of an agent, with the log that it is played on."""

    def __init__(self, agent: Any, columns: logs.Columns, seed: Seed) -> None:
        if not (hasattr(agent, "reseed") and hasattr(agent, "select")) or isinstance(agent, type):
            raise TypeError(f"agent must be one of fastbandit's, got {checks.show(agent)}")
        # The caller's may be in use, and must not learn column names. Our own copy quickly.
        self.overridden = getattr(agent, "_overridden", True)
        self.agent = agent = copy.deepcopy(agent) if self.overridden else agent._exact_copy()
        self.has_arms, self.seed = hasattr(agent, "arms"), seed
        self.contexts: Any = None
        features = sizes = None
        self.is_raw = getattr(agent, "_takes_raw_contexts", False)
        if not self.has_arms or isinstance(agent, PerArm) or self.is_raw:
            if columns.contexts is None:
                raise ValueError(f"{type(agent).__name__} chooses by features: give contexts")
            if self.is_raw:
                self.contexts = raw.read_rows(columns.log, columns.contexts)
                features = raw.as_numbers(self.contexts)
            elif self.has_arms:
                ordered = agent._ordered(columns.get("contexts"))
                self.contexts = features = checks.reals("contexts", ordered, 2)
            else:
                features, sizes = logs.read_options(agent, columns)
                self.contexts = features
        labels = agent.arms if self.has_arms else range(self.contexts.shape[1])
        self.log = log = logs.read(columns, labels, features, sizes)
        logs.require_length("contexts", self.contexts, len(log.rewards))
        for needed, method in [(log.slots, "select_top"), (log.offers, "probabilities")]:
            if needed is not None and not hasattr(agent, method):
                raise TypeError(f"{type(agent).__name__} takes neither available nor positions")
        self.n_slots = 0 if log.slots is None else int(log.slots.max()) + 1
        self.is_compiled = log.offers is None and log.slots is None and not self.is_raw
        self.by_row = self.contexts is not None
        # The draws for slates without contexts are shared, so the rows do not show their noise.
        self.shared_draws = SLATE_DRAWS if self.n_slots and not self.by_row else 0
        self._known: dict[int, Floats] = {}
        agent.reseed(seed)

    @cached_property
    def _player(self) -> Player:
        features = self.log.features
        shared = features is not None and features.ndim == 2
        contexts = features[:, None] if features is not None and shared else features
        return Player(compiled_agent(self.agent), self.log.n_arms, contexts, shared, self.seed)

    @cached_property
    def _offered(self) -> list[list[Any]]:
        """Each distinct offer's labels."""
        assert self.log.offers is not None
        return [[self.log.labels[i] for i in arms.tolist()] for arms in self.log.offers.distinct]

    @cached_property
    def _offer_shares(self) -> Floats:
        offers = self.log.offers
        return np.ones(1) if offers is None else np.bincount(offers.index) / len(offers.index)

    def _arguments(self, row: int) -> tuple[tuple[Any, ...], dict[str, Any]]:
        offers = self.log.offers
        available = {} if offers is None else {"available": self._offered[offers.index[row]]}
        return (() if self.contexts is None else (self.contexts[row],)), available

    def _slate_size(self, available: dict[str, Any]) -> int:
        return min(self.n_slots, len(available.get("available", self.log.labels)))

    def _choose(self, row: int, draws: int) -> list[Any]:
        """Return the labels of independent choices for the row's slot."""
        context, available = self._arguments(row)
        if self.log.slots is None:
            return [self.agent.select(*context, **available) for _ in range(draws)]
        k, slot = self._slate_size(available), self.log.slots[row]
        self._require_slot(row, k)
        return [self.agent.select_top(*context, k, **available)[slot] for _ in range(draws)]

    def _require_slot(self, row: int, k: int) -> None:
        if self.log.slots is not None and self.log.slots[row] >= k:
            raise ValueError(f"row {row} of positions is beyond the agent's {k} arms on offer")

    def _choices(self, rows: slice, draws: int) -> Integers:
        """Return draws x rows."""
        find = self.log.names.find
        if not self.is_compiled:
            found = [
                arm for row in range(rows.start, rows.stop) for arm in self._choose(row, draws)
            ]
            return find("arms", found).reshape(-1, draws).T
        if self.has_arms and not self.overridden:  # A batch is several times quicker.
            batches = (self.agent.select_many(self.contexts[rows]) for _ in range(draws))
            return np.array([find("arms", arms) for arms in batches])
        return self._player.choices(rows.start, rows.stop - rows.start, draws)

    @cached_property
    def _draws(self) -> int:
        first, second = self._choices(slice(0, min(PILOT, len(self.contexts))), 2)
        return 1 if len(first) == PILOT and (first == second).all() else DRAWS

    def _shares(self, offer: int) -> Floats:
        if offer not in self._known:
            if len(self._known) * self.log.n_arms * max(self.n_slots, 1) > MAX_REMEMBERED:
                self._known.clear()
            self._known[offer] = self._find_shares(offer)
        return self._known[offer]

    def _find_shares(self, offer: int) -> Floats:
        """Return slots x arms for one of the distinct offers, when there are no contexts."""
        available = {} if self.log.offers is None else {"available": self._offered[offer]}
        if not self.n_slots:
            return np.asarray(self.agent.probabilities(**available))[None]
        k, draws = self._slate_size(available), int(self._offer_shares[offer] * SLATE_DRAWS) + 1
        slates = np.concatenate([self.agent.select_top(k, **available) for _ in range(draws)])
        return _frequencies(self.log.names.find("arms", slates).reshape(draws, k), self.log.n_arms)

    def probabilities(self, rows: slice) -> tuple[Floats, Integers | None]:
        """Return distributions over the arms, and which one each row has if there are several."""
        log, each = self.log, np.arange(rows.stop - rows.start if self.by_row else 0)
        if self.is_raw and not self.n_slots and not self.overridden:
            calls = map(self._arguments, range(rows.start, rows.stop))
            return np.array([self.agent.probabilities(*x, **offer) for x, offer in calls]), each
        if self.by_row:
            return _frequencies(self._choices(rows, self._draws), log.n_arms), each
        if log.offers is None and log.slots is None:
            return self._shares(0), None
        offers = (
            np.zeros(rows.stop - rows.start, int) if log.offers is None else log.offers.index[rows]
        )
        distinct, index = np.unique(offers, return_inverse=True)
        found = [self._shares(offer) for offer in distinct.tolist()]
        if log.slots is not None:
            sizes = np.array([len(shares) for shares in found])
            row = int(np.argmax(log.slots[rows] - sizes[index]))
            self._require_slot(rows.start + row, sizes[index[row]])
            index = (sizes.cumsum() - sizes)[index] + log.slots[rows]
        return np.concatenate(found), index

    def replay(self, rows: Integers) -> Integers:
        """Learn from those of the rows where the choice is the logged arm, and return them."""
        log, used = self.log, []
        if self.is_compiled:
            return self._player.replay(rows, log.arms, log.rewards)
        # An agent that weights its rewards needs the probability that its own choice had.
        decides = self.contexts is None and not self.n_slots and not self.overridden
        for row in rows.tolist():
            context, available = self._arguments(row)
            arm, *probability = self.agent.decide(**available) if decides else self._choose(row, 1)
            if log.arms[row] < log.n_arms and arm == log.labels[log.arms[row]]:
                shown: Sequence[Any] = (arm, *context) if self.has_arms else (context[0][arm],)
                self.agent.update(*shown, log.rewards[row], *probability)
                used.append(row)
        return np.array(used, np.intp)


def _frequencies(choices: Integers, n_arms: int) -> Floats:
    """Turn draws x rows of arms into rows x arms of shares."""
    draws, n = choices.shape
    cells = (choices + np.arange(n) * n_arms).ravel()
    return np.asarray(np.bincount(cells, minlength=n * n_arms).reshape(n, n_arms) / draws)
