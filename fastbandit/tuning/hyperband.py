"""Hyperband and successive halving as tuning methods."""

from __future__ import annotations

import bisect
from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastbandit.tuning.history import History, Proposal
from fastbandit.tuning.method import Method
from fastbandit.tuning.space import Space
from fastbandit_core.base import checks
from fastbandit_core.infinite.brackets import Brackets

if TYPE_CHECKING:
    from fastbandit._typing import Floats, Integers, Seed

NO_BRACKET = (-1, -1, -1, -1)  # This is the saved tag of a trial that the user added.


class Bracket:
    """A bracket under way: its plan, and the trials so far on each rung."""

    def __init__(self, tag: tuple[int, ...], rungs: list[tuple[int, int]]) -> None:
        self.tag, self.rungs = tag, rungs
        self.trials: list[list[int]] = [[] for _ in rungs]
        self.configurations: set[bytes] = set()
        self.promoted: dict[int, list[int]] = {}  # A rung has these once the one below ends.


class Halvings(Method):
    """A trial's tag is its bracket's number, height and size, and then its rung."""

    def __init__(
        self, space: Space, history: History, seed: Seed, plan: Brackets, cycle: bool
    ) -> None:
        super().__init__(space, history, seed)
        self.plan, self.cycle = plan, cycle
        self._forget()

    def export_data(self) -> dict[str, Any]:
        tags = [self.history.tags[number] or NO_BRACKET for number in range(len(self.history))]
        return super().export_data() | {"brackets": np.array(tags, np.int64).reshape(-1, 4)}

    def import_data(self, data: Mapping[str, Any]) -> None:
        super().import_data(data)
        opened, tags = 0, map(tuple, data["brackets"].tolist())
        for number, tag in zip(range(len(self.history)), tags, strict=True):
            if tag == NO_BRACKET:
                continue
            index, height, size, rung = self.history.tags[number] = tag
            opened += checks.count("a bracket's number", index, 0, opened) == opened
            checks.count("a bracket's height", height, 0, self.plan.height)
            checks.count("a bracket's size", size, self.plan.eta**height, self.plan.size(height))
            checks.count("a rung", rung, 0, height)
        self._read_new_trials()

    def _forget(self) -> None:
        self.seen = self.opened = self.committed = 0
        self.brackets: dict[int, Bracket] = {}
        self.at_full_resource: set[bytes] = set()

    def _read_new_trials(self) -> None:
        if self.seen < 0:  # Ctrl-C interrupted an earlier call.
            self._forget()
        first, self.seen = self.seen, -1
        for trial in self.history.trials[first:]:
            tag, key = self.history.tags[trial.number], self.history.points[trial.number].tobytes()
            if trial.resource == self.plan.max_resource:
                self.at_full_resource.add(key)
            if not tag:  # The user added this trial.
                self.committed += self.plan.max_resource
                continue
            index, height, size, rung = tag
            if index == self.opened:
                self.brackets[index] = Bracket(tag[:3], self.plan.rungs(height, size))
                self.opened, self.committed = (
                    index + 1,
                    self.committed + self._total_resource(height, size),
                )
            self.brackets[index].trials[rung].append(trial.number)
            self.brackets[index].configurations.add(key)
        self.seen = len(self.history)

    def _total_resource(self, height: int, size: int) -> int:
        return sum(n * resource for n, resource in self.plan.rungs(height, size))

    def propose(self, budget: int | None) -> Proposal | None:
        self._read_new_trials()
        for bracket in list(self.brackets.values()):
            if proposal := self._continue(bracket):
                return proposal
        top = self.plan.height
        tallest = top - self.opened % (top + 1) if self.cycle else top
        unspent = np.inf if budget is None else budget * self.plan.max_resource - self.committed
        # A bracket that the budget cannot cover shrinks until it can reach the full resource.
        for height in range(tallest, -1, -1):
            sizes = range(self.plan.eta**height, self.plan.size(height) + 1)
            if fit := bisect.bisect_right(
                sizes, unspent, key=lambda n: self._total_resource(height, n)
            ):
                tag = (self.opened, height, sizes[fit - 1])
                return self._continue(Bracket(tag, self.plan.rungs(*tag[1:])))
        return None

    def _continue(self, bracket: Bracket) -> Proposal | None:
        for rung, (size, resource) in enumerate(bracket.rungs):
            started = len(bracket.trials[rung])
            if rung > 0 and rung not in bracket.promoted:
                below = bracket.trials[rung - 1]
                if any(self.history.trials[number].value is None for number in reversed(below)):
                    return None
                bracket.promoted[rung] = self._best(bracket, rung, size)
            if started < (len(bracket.promoted[rung]) if rung else size):
                point = (
                    self.history.points[bracket.promoted[rung][started]]
                    if rung
                    else self._new_configuration(bracket)
                )
                return Proposal(point, resource, (*bracket.tag, rung))
        del self.brackets[bracket.tag[0]]
        return None

    def _new_configuration(self, bracket: Bracket) -> Floats:
        """In a small space, prefer a configuration that has not yet had the full resource."""
        rng = self.proposal_stream(bracket.tag[0], len(bracket.trials[0]))
        return self.space.draw_new(rng, self.at_full_resource, bracket.configurations)

    def _best(self, bracket: Bracket, rung: int, size: int) -> list[int]:
        below = np.array(bracket.trials[rung - 1], np.int64)
        self.stream(bracket.tag[0], rung, 0).shuffle(below)
        below = below[~np.isnan(self.history.scores[below])]
        ranked = below[np.argsort(-self.history.scores[below], kind="stable")].tolist()
        # A configuration that was entered twice takes a second place only if one is spare.
        copies: dict[int, int] = defaultdict(int)
        turn = {}
        for number in ranked:
            turn[number] = copies[self.history.configs[number]]
            copies[self.history.configs[number]] += 1
        return sorted(ranked, key=turn.__getitem__)[:size]

    def cost(self, resource: int | None) -> float:
        return (resource or 0) / self.plan.max_resource

    def ranking_keys(self, numbers: Integers) -> list[NDArray[Any]]:
        """Scores at different resources are never compared: the larger resource comes first."""
        resources = np.array([self.history.trials[n].resource for n in numbers], np.int64)
        means = np.empty(len(numbers))
        for resource in np.unique(resources):
            means[resources == resource] = self.history.mean_scores(numbers[resources == resource])
        return [resources, means]
