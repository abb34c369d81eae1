"""The calls that every neural bandit agent has."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, SupportsFloat

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn

from fastbandit.neural.caller import plain, plain_number
from fastbandit.neural.choice import IndexedChoice
from fastbandit.neural.learner import (
    LARGEST_RAW,
    Check,
    Learner,
    magnitude,
    modest_count,
)
from fastbandit.neural.optimiser import Adam
from fastbandit.neural.replay import Columns, Replay
from fastbandit.neural.trunk import Trunk
from fastbandit_core.base import checks
from fastbandit_core.base.arms import Arms
from fastbandit_core.base.checks import arguments
from fastbandit_core.base.features import ANY_ROWS, SOME_ROWS, FeatureReader
from fastbandit_core.base.forks import delaying_forks
from fastbandit_core.base.row_order import order_of
from fastbandit_core.neural import sphere
from fastbandit_core.neural.scaler import Scaler

if TYPE_CHECKING:
    from fastbandit._typing import Floats, Integers, Seed

PAPER: dict[str, Any] = {
    "particles": 8,
    "noise": 0.01,
    "standardise": False,
    "learning_rate": 1e-4,
    "weight_decay": 0.01,
    "batch_size": 128,
    "capacity": 10_000,
    "warm_up": 128,
}
PAPER_TASKS: dict[str, dict[str, Any]] = {
    "quadratic": {"prior_scale": 5, "scale": 1, "steps": 4},
    "network": {"prior_scale": 0.1, "scale": 0.1, "steps": 1, "period": 10, "binary": True},
    "regression": {"prior_scale": 0.2, "scale": 0.1, "steps": 10},
    "classification": {"prior_scale": 0.2, "scale": 0.1, "steps": 50},
}


class NeuralBandit(Learner):
    """A subclass puts layers on the trunk, and gives its indices, its scores and its gradient."""

    _CHECKS: ClassVar[dict[str, Check]] = Learner._CHECKS | {
        "dim": checks.count,
        "particles": modest_count,
        "binary": checks.flag,
        "prior_scale": magnitude,
        "scale": magnitude,
        "noise": magnitude,
        "prior_trunk": checks.flag,
        "standardise": checks.flag,
        "steps": modest_count,
        "period": checks.count,
    }

    def __init__(
        self,
        dim: int,
        particles: int = 16,
        *,
        binary: bool = False,
        prior_scale: float = 1.5,
        scale: float = 1.0,
        noise: float = 1.0,
        prior_trunk: bool = False,
        standardise: bool = True,
        hidden: Sequence[int] = (64, 64),
        learning_rate: float = 3e-3,
        weight_decay: float = 15.0,
        steps: int = 1,
        period: int = 1,
        batch_size: int = 512,
        capacity: int = 10_000,
        warm_up: int = 0,
        device: torch.device | str = "cpu",
        seed: Seed = None,
    ) -> None:
        super().__init__(**arguments(locals()))

    @classmethod
    def paper(
        cls,
        dim: int,
        task: Literal["quadratic", "network", "regression", "classification"] = "quadratic",
        **options: Any,
    ) -> Self:
        """Use the settings that the Ensemble++ authors' code has for this kind of task.

        They suit features of length about one, and tens of thousands of rounds.
        """
        return cls(dim, **PAPER | PAPER_TASKS[checks.option("task", task, PAPER_TASKS)] | options)

    def _build_top(self) -> nn.Module:
        """Make the layers above the trunk, and return those that train."""
        raise NotImplementedError

    def _indices(self, rng: np.random.Generator, n: int) -> Floats:
        raise NotImplementedError

    def _scorer(self, x: Tensor) -> Callable[[Tensor], Tensor] | Tensor:
        """Return a function from indices to outputs, of shape (indices, rows of x).

        If that function is linear, return its weights instead, with a row for each row of x.
        """
        raise NotImplementedError

    def _mean_outputs(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def _n_particles(self) -> int:
        return int(self._settings["particles"])

    def _new_trunk(self) -> Trunk:
        return Trunk(self._settings["dim"], self._settings["hidden"], "uniform", self._device)

    def _build(self) -> None:
        settings, dim = self._settings, self._settings["dim"]
        checks.cells("a batch", settings["batch_size"] * max(dim, *settings["hidden"], 1))
        largest = checks.LARGEST if settings["standardise"] else LARGEST_RAW
        self._reward_range = (0.0, 1.0) if settings["binary"] else (-largest, largest)
        self._scales_rewards = settings["standardise"] and not settings["binary"]
        self._reader, self._trunk = FeatureReader(dim, largest), self._new_trunk()
        self._feature_scaler, self._reward_scaler = Scaler(dim), Scaler(1)
        trained = [*self._trunk.parameters(), *self._build_top().parameters()]
        self._optimiser = Adam(trained, settings["learning_rate"])
        self._replay = Replay(
            settings["capacity"],
            x=((dim,), float),
            y=((1,), float),
            perturbation=((self._n_particles(),), np.float32),
        )

    def _arrays(self) -> dict[str, Tensor | NDArray[Any]]:
        return super()._arrays() | {
            "feature_scaler": self._feature_scaler.state,
            "reward_scaler": self._reward_scaler.state,
            "column_digests": self._reader.state,
        }

    def _perturbation(self) -> Floats:
        return sphere.points(self._rng, (self._n_particles(),), self._settings["noise"])

    def _batch(self, records: Columns) -> list[Tensor]:
        if self._settings["standardise"]:
            records["x"] = self._feature_scaler.apply(records["x"])
        if self._scales_rewards:
            records["y"] = self._reward_scaler.apply(records["y"])
        return super()._batch(records)

    def _inputs(
        self, features: Any, n: int = ANY_ROWS, available: Any = None
    ) -> tuple[Tensor, Floats, Integers]:
        """Return the network's input for the rows on offer, all the rows, and their positions."""
        features, available = plain(features), plain(available)
        standardise, before = self._settings["standardise"], self._reader.state.copy()
        scaled = standardise and self._replay.count > 1  # If so, the scaler checks the values.
        rows = (self._reader.peek if scaled else self._reader.read)("features", features, n)
        total = len(rows)
        try:
            positions = np.arange(total) if available is None else Arms(total).offered(available)
        except BaseException:
            self._reader.state[:] = before  # A refused call must not fix the columns' order.
            raise
        if scaled:
            if (x := self._feature_scaler.apply(rows, positions, checks.LARGEST)) is None:
                self._reader.refuse("features", features)
            return self._tensor(x), rows, positions
        offer = rows if available is None else rows.take(positions, 0)
        if standardise:  # No scale is known yet, so the options give one.
            offer = np.arctan(offer - offer.mean(0)) if len(offer) > 1 else np.arctan(offer)
        return self._tensor(offer), rows, positions

    def _learn(self, x: Floats, reward: float) -> None:
        settings = self._settings
        self._replay.add(x=x, y=reward, perturbation=self._perturbation())
        count = self._replay.count
        if settings["standardise"]:
            self._feature_scaler.add(x, count)
            self._reward_scaler.add(np.array([reward]), count)
        if count >= settings["warm_up"] and count % settings["period"] == 0:
            for _ in range(settings["steps"]):
                self._train()

    def _jumped_stream(self, number: int) -> np.random.Generator:
        """Return a generator that is derived from the agent's own, without moving that."""
        bits: Any = self._rng.bit_generator
        return np.random.Generator(bits.jumped(number))

    def _choice(self, features: Any, available: Any) -> IndexedChoice:
        x, rows, positions = self._inputs(features, SOME_ROWS, available)
        scorer, certain = self._scorer(x), self._n_particles() == 0
        if not isinstance(scorer, Tensor):

            def score(indices: Floats) -> NDArray[np.float32]:
                return scorer(self._tensor(indices)).cpu().numpy()

            return IndexedChoice(rows, positions, score, self._indices, certain)
        terms = scorer.cpu()  # This moves far fewer numbers than the scores would.

        def product(indices: Floats) -> NDArray[np.float32]:
            return nn.functional.linear(torch.from_numpy(indices), terms).numpy()

        return IndexedChoice(rows, positions, product, self._indices, certain)

    def select(self, features: Any, available: Any = None) -> int:
        """Choose among options, given one row of features for each. Return the row's position.

        `available` lists the positions that may be chosen.
        """
        with self._lock, self._inference():
            return self._choice(features, available).select(self._rng)

    def decide(self, features: Any, available: Any = None, draws: int = 256) -> tuple[int, float]:
        """Choose as `select` does. Return the position and a probability to log with it.

        That is the choice's share of `draws` indices: an estimate that leaves inverse propensity
        weighting unbiased.
        """
        with self._lock, self._inference():
            draws = checks.count("draws", draws)
            return self._choice(features, available).decide(draws, self._rng)

    def probabilities(self, features: Any, draws: int = 20_000, *, available: Any = None) -> Floats:
        """The probability that `select(features, available)` returns each row now.

        It is estimated from `draws` indices, with a standard error of at most 0.5 / sqrt(draws).
        The agent's random stream does not move.
        """
        with self._lock, self._inference():
            draws = checks.count("draws", draws)
            return self._choice(features, available).probabilities(draws, self._jumped_stream(1))

    def update(self, x: Any, reward: SupportsFloat, probability: float | None = None) -> None:
        """Store the reward of an option with features x, however late, and train.

        `probability` is the one that `decide` gave. It is checked, and not needed.
        """
        with self._lock:
            value = checks.real("reward", plain_number(reward), *self._reward_range)
            if probability is not None:
                checks.real("probability", plain_number(probability), 0, 1, "(]")
            row = self._reader.read("x", plain(x), 1)[0]
            with delaying_forks:
                self._learn(row, value)

    def update_many(
        self, X: Any, rewards: ArrayLike, probabilities: ArrayLike | None = None
    ) -> None:
        """Learn from a batch: all of it, or none on a bad row or Ctrl-C.

        It trains as a loop of `update` does, on the rows in a mixed order that does not depend on
        the one given.
        """
        with self._lock:
            values = checks.reals("rewards", plain(rewards), 1, *self._reward_range)
            if probabilities is not None:
                n = len(checks.reals("probabilities", plain(probabilities), 1, 1e-300, 1))
                if n != len(values):
                    raise ValueError(f"there are {len(values)} rewards but {n} probabilities")
            before, undo_additions = self._snapshot(), self._replay.undo_point(len(values))
            rows = self._reader.read("X", plain(X), len(values))
            with delaying_forks:
                try:
                    for row in order_of(rows, values):
                        self._learn(rows[row], values.item(row))
                except BaseException:
                    undo_additions()
                    self._restore(before)
                    raise

    def predict(self, features: Any) -> Floats:
        """The estimated mean reward of each row."""
        with self._lock, self._inference():
            outputs = self._mean_outputs(self._inputs(features)[0])
            if self._settings["binary"]:
                outputs = outputs.sigmoid()
            means = outputs.cpu().numpy().astype(float)
            scaler = self._reward_scaler
            return scaler.mean + scaler.scale * means if self._scales_rewards else means
