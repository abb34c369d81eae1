"""The default method: a top-two rule over the linear posterior of a Gaussian process.

The leader is the best configuration tried. The challenger is the candidate with the largest
expected margin over it, discounted where a result would be mostly noise. The challenger is run,
unless the objective is noisy and less is known about the leader.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastbandit.tuning.history import Proposal
from fastbandit.tuning.method import Method
from fastbandit.tuning.scales import fit_scales, warp
from fastbandit_core.base import checks
from fastbandit_core.tuning.neighbours import NeighbourSampler
from fastbandit_core.tuning.surrogate import Surrogate

if TYPE_CHECKING:
    from fastbandit._typing import Floats, Integers, Seed

# These were set on the development half of bench/tuning_suite.
FIRST_TRIALS = 6  # These, and one more for each parameter, come before the model is used.
MOST_FIRST_TRIALS = 30
INSET = 0.85  # The first trials are spread over this share of each range.
REFIT_GROWTH = 1.2
INDUCING_POINTS = 128  # The model has at most this many, besides those for pending trials.
STARTS = 4  # Candidates are sought near this many of the best configurations.
CANDIDATES = 32  # This many are drawn at a time.
STEP_SIZES = (0.5, 0.3, 0.18)  # Each round moves candidates by up to so many length scales.
INFLATION = 1.4  # This widens the posterior, as scales fitted to few results are overconfident.
EDGE_COST = 0.5  # Without this cost, in nats, uncertainty would draw the search to the faces.
PROBE_PERIOD = 4  # While it is unknown whether there is noise, one trial in so many is a repeat.
PROBE_PATIENCE = 4  # A repeat may be lost once this many later trials have ended before it.
LOG_LIMIT = 20  # This bounds the log of a saved scale. A fit stays well inside it.
TAIL = 0.01  # The search goes further into a distribution's tail only as the leader does.


class Fit(NamedTuple):
    """The Gaussian process's hyper-parameters, which are refitted only as the data grow."""

    log_scales: Floats
    n_fitted: int
    noisy: bool


class Guided(Method):
    fit: Fit | None = None
    queue: tuple[Floats, ...] = ()  # These points were planned, and have not yet been asked for.

    def reseed(self, seed: Seed) -> None:
        super().reseed(seed)
        self.queue = ()  # Copies would otherwise all ask for the same planned points.

    def propose(self, budget: int | None) -> Proposal | None:
        proposal, tried = super().propose(budget), self.history.firsts
        if proposal is None or budget is None or proposal.point.tobytes() not in tried:
            return proposal
        if budget - len(self.history) == self.space.size - len(tried) and not self.history.noisy():
            # The budget just covers the space, so a test for noise would leave a point untried.
            return Proposal(self.space.draw_new(self.proposal_stream(len(self.history)), tried))
        return proposal

    def choose(self, rng: np.random.Generator) -> Floats:
        history, noisy = self.history, self.history.noisy()
        scores = history.scores[history.succeeded]
        first_trials = min(FIRST_TRIALS + self.space.dim, MOST_FIRST_TRIALS, self.space.size)
        if len(history) < first_trials or len(scores) < 2 or scores.min() == scores.max():
            return self._space_filling(rng)
        if self._must_repeat(noisy):
            return np.array(history.points[np.nanargmax(history.scores)])
        queue = [x for x in self.queue if self._allowed(x, noisy)]
        point, *queue = queue or self._plan(rng, bool(noisy))
        self.queue = tuple(queue)
        return np.array(point)

    def _allowed(self, point: Floats, noisy: bool | None) -> bool:
        return bool(noisy) or point.tobytes() not in self.history.firsts

    def _must_repeat(self, noisy: bool | None) -> bool:
        """Whether to repeat the best trial, to test for noise or because nothing else is left."""
        history = self.history
        if noisy:
            return False
        if len(history.firsts) >= self.space.size:
            return True
        if noisy is False and not (len(history) % PROBE_PERIOD == 0 and self._may_be_coarse()):
            return False
        running = history.running
        repeats = running[history.configs[running] != running]
        if len(repeats) and np.count_nonzero(history.told > repeats[-1]) < PROBE_PATIENCE:
            return False
        return len(history.firsts) == len(history) or len(history) % PROBE_PERIOD == 0

    def _may_be_coarse(self) -> bool:
        """Where configurations tie, noisy repeats can agree too. Add one as the trials double."""
        history = self.history
        if history.noisy(len(history).bit_length() - 2) is False:
            return False
        numbers = history.succeeded
        return len(np.unique(history.scores[numbers])) < len(np.unique(history.configs[numbers]))

    def _space_filling(self, rng: np.random.Generator) -> Floats:
        """Return the farthest of a few draws from the recent trials."""
        draws = rng.random((8, self.space.dim))
        if len(self.history) < MOST_FIRST_TRIALS:
            draws = np.where(self.space.cells, draws, 0.5 + INSET * (draws - 0.5))
        points = self.space.snap(draws)
        gaps = points[:, None] - self.history.points[-INDUCING_POINTS:]
        squares = np.where(self.space.unordered, (gaps != 0) / 4, gaps**2).sum(axis=2)
        point: Floats = points[squares.min(axis=1, initial=np.inf).argmax()]
        if self._allowed(point, False):
            return point
        return self.space.draw_new(rng, self.history.firsts)

    def _plan(self, rng: np.random.Generator, noisy: bool) -> list[Floats]:
        """Plan the next trial, or in a long search the next few, as the model grows costly."""
        history, told = self.history, self.history.told
        points, scores = history.points[told], warp(history.scores[told])
        fit = self.fit
        if fit is None or len(told) >= REFIT_GROWTH * fit.n_fitted or noisy != fit.noisy:
            fit = self.fit = Fit(self._fit(points, scores, noisy), len(told), noisy)
        pending, n = history.points[history.running], 1 + len(told) // INDUCING_POINTS
        spare = min(len(pending) + n - 1, INDUCING_POINTS)
        model = self._model(fit.log_scales, points, scores, rng, spare)
        estimates = model.predict(points)[0] if noisy else scores
        starts = points[np.argsort(-estimates)[:STARTS]]
        lengths = np.minimum(np.exp(fit.log_scales[:-2]), 1)
        neighbours = NeighbourSampler(
            self.space.cells, self.space.unordered, lengths, rng.integers(2**63)
        )

        planned: list[Floats] = []
        for _ in range(n):
            if len(pending):  # Imagine them no better than the leader, so as to look elsewhere.
                model.add_inducing_points(pending, INDUCING_POINTS + spare)
                model.observe(pending, np.minimum(model.predict(pending)[0], estimates.max()))
            planned.append(self._top_two(model, neighbours, starts, noisy, rng))
            pending = planned[-1][None]
        return planned

    def _fit(self, points: Floats, scores: Floats, noisy: bool) -> Floats:
        last = self.fit.log_scales if self.fit and self.fit.noisy == noisy else None
        return fit_scales(self.space.unordered, points, scores, noisy, last)

    def _model(
        self, scales: Floats, points: Floats, scores: Floats, rng: np.random.Generator, spare: int
    ) -> Surrogate:
        order = np.argsort(-scores)
        if len(order) > INDUCING_POINTS:  # Keep the best, the latest, and a sample of the rest.
            latest = np.arange(len(order) - INDUCING_POINTS // 8, len(order))
            order = np.concatenate(
                [order[: INDUCING_POINTS // 2], latest, rng.permutation(len(order))]
            )
        model = Surrogate(self.space.unordered, scales, min(len(points), INDUCING_POINTS) + spare)
        model.add_inducing_points(points[order], INDUCING_POINTS)
        model.observe(points, scores)
        return model

    def _top_two(
        self,
        model: Surrogate,
        neighbours: NeighbourSampler,
        starts: Floats,
        noisy: bool,
        rng: np.random.Generator,
    ) -> Floats:
        edge_costs = EDGE_COST * (self.space.cells == 0)  # A count is often best at its limit.
        fresh = rng.random((CANDIDATES, self.space.dim))
        candidates = np.vstack([fresh, neighbours.near(starts, 2 * CANDIDATES, 0.01, 1)])
        candidates = self._plausible(candidates, starts[0])
        values = model.acquisition(candidates, starts[0], INFLATION, edge_costs)
        for step in STEP_SIZES:
            best = candidates[np.argsort(-values)[:2]]
            more = self._plausible(neighbours.near(best, CANDIDATES, 0.01, step), starts[0])
            candidates = np.concatenate([candidates, more])
            values = np.concatenate(
                [values, model.acquisition(more, starts[0], INFLATION, edge_costs)]
            )
        if noisy:
            pair = np.array([candidates[values.argmax()], starts[0]])
            return np.array(pair[model.predict(pair)[1].argmax()])
        allowed = (
            candidates[i] for i in np.argsort(-values) if self._allowed(candidates[i], False)
        )
        point = next(allowed, None)
        return self.space.draw_new(rng, self.history.firsts) if point is None else np.array(point)

    def _plausible(self, points: Floats, leader: Floats) -> Floats:
        if self.space.tailed.any():
            low, high = np.minimum(leader / 10, TAIL), 1 - np.minimum((1 - leader) / 10, TAIL)
            points = np.where(self.space.tailed, points.clip(low, high), points)
        return self.space.snap(points)

    def export_data(self) -> dict[str, Any]:
        data = super().export_data()
        if self.fit:
            data |= {f"model.{name}": np.array(x) for name, x in self.fit._asdict().items()}
            data["model.queue"] = np.reshape(self.queue, (-1, self.space.dim))
        return data

    def import_data(self, data: Mapping[str, Any]) -> None:
        super().import_data(data)
        if "model.log_scales" in data:
            log_scales = checks.reals("scales", data["model.log_scales"], 1, -LOG_LIMIT, LOG_LIMIT)
            queue = checks.reals("the queue", data["model.queue"], 2, 0, 1)
            if not len(log_scales) - 2 == queue.shape[1] == self.space.dim:
                raise ValueError("the saved model does not fit the space")
            n_fitted = checks.count("n_fitted", data["model.n_fitted"].item())
            self.fit = Fit(log_scales, n_fitted, checks.flag("noisy", data["model.noisy"].item()))
            self.queue = tuple(queue)

    def ranking_keys(self, numbers: Integers) -> list[NDArray[Any]]:
        """Under noise, rank by posterior mean: the best single result is mostly the luckiest."""
        history = self.history
        if not history.noisy() or len(numbers) < 2:
            return super().ranking_keys(numbers)
        told = history.told
        points, scores = history.points[told], warp(history.scores[told])
        model = self._model(self._fit(points, scores, True), points, scores, self.stream(), 0)
        return [model.predict(history.points[numbers])[0]]
