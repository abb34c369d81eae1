"""HyperAgent and HyperDQN, which explore by acting on one random index for a whole episode."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fastbandit.neural import draws
from fastbandit.neural.head import UNDRAWN, IndexHead
from fastbandit.neural.learner import Check, magnitude, modest_count
from fastbandit.neural.q_learning import QLearner, double_targets
from fastbandit.neural.trunk import Initialiser
from fastbandit_core.base import checks
from fastbandit_core.base.checks import arguments
from fastbandit_core.neural import sphere

if TYPE_CHECKING:
    from fastbandit._typing import Floats, Seed


class IndexedQLearner(QLearner):
    """Values are those of a trained network plus a frozen one, both affine in the index."""

    _CHECKS: ClassVar[dict[str, Check]] = QLearner._CHECKS | {
        "index_dim": modest_count,
        "prior_scale": magnitude,
        "sigma": magnitude,
        "optimism": modest_count,
        "index_samples": modest_count,
    }
    _BIAS: ClassVar[bool] = False

    def _new_head(self, width: int) -> IndexHead:
        return IndexHead(
            width,
            self._settings["actions"],
            self._settings["index_dim"],
            prior_scale=self._settings["prior_scale"],
            radius=1,
            stop_gradient=False,
            prior_mean=True,
            bias=self._BIAS,
            device=self._device,
            dtype=torch.float32,
            seed=UNDRAWN,
        )

    def _build(self) -> None:
        settings = self._settings
        indices = max(settings.get("optimism", 1), settings["index_samples"] or 1)
        width = max(settings["index_dim"], settings["actions"])
        checks.cells("a batch", settings["batch_size"] * indices * width)
        super()._build()
        self._prior_trunk = self._new_trunk().requires_grad_(False)
        # These are this episode's indices, as `_indices` gives them, or zeros until needed.
        self._episode_index = np.zeros(
            (self._settings.get("optimism", 1), 1 + self._head.index_dim)
        )

    def _redraw(self) -> None:
        super()._redraw()
        self._prior_trunk.redraw(self._rng)

    def _start_run(self, seed: int) -> None:
        super()._start_run(seed)
        self.new_episode()

    def _arrays(self) -> dict[str, Tensor | NDArray[Any]]:
        frozen = dict(self._prior_trunk.named_parameters("prior"))
        arrays = super()._arrays() | frozen
        return arrays | {"prior": self._head.prior, "episode_index": self._episode_index}

    def _indices(self, *shape: int) -> Floats:
        return sphere.indices(self._rng, (*shape, self._head.index_dim))

    def _perturbation(self) -> Floats:
        return sphere.points(self._rng, (self._head.index_dim,), self._settings["sigma"])

    def _frozen_terms(self, observations: Tensor) -> Tensor:
        return self._head.frozen_terms(self._prior_trunk.forward(observations))

    def _act(self, observation: Tensor) -> int:
        if self._episode_index[0, 0] == 0:
            self._episode_index[:] = self._indices(len(self._episode_index))
        return self._best((self._tensor(self._episode_index) @ self._terms(observation)[0]).amax(0))

    def _next_values(self, next_observation: Tensor, indices: Tensor) -> tuple[Tensor, Tensor]:
        """Return the online and target networks' values, each as (rows, indices, actions)."""
        frozen = self._frozen_terms(next_observation)
        online, target = (
            self._online.forward(next_observation),
            self._target.forward(next_observation),
        )
        return indices @ online.add_(frozen), indices @ target.add_(frozen)

    def _fit_samples(
        self,
        observation: Tensor,
        action: Tensor,
        targets: Tensor,
        perturbation: Tensor,
        indices: Tensor,
    ) -> None:
        """Find the gradient of the loss under given indices, with targets for each or for all."""

        def slope(terms: Tensor) -> Tensor:
            errors = self._head.errors(
                terms, targets.new_zeros(len(observation)), perturbation, action
            )
            residuals = (errors.unsqueeze(1) @ indices.mT).sub_(targets.unsqueeze(1))
            return self._head.scatter(
                (residuals @ indices)[:, 0].mul_(2 / residuals.numel()), action
            )

        self._fit_by(observation, slope)

    def new_episode(self) -> None:
        """Have the next `select` draw a new index, as the last `update` of an episode does."""
        with self._lock:
            self._episode_index[:] = 0

    def uncertainty(self, observation: Any) -> Floats:
        """The standard deviation of each action's value over indices. It is not calibrated."""
        spread = self._terms_in_reward_units(observation)[1:]
        return np.asarray(np.sqrt(np.square(spread).mean(0)))


class HyperAgent(IndexedQLearner):
    """Double DQN whose last layer takes a random index (Li, Xu, Han and Luo, 2024).

    An episode draws one index and acts greedily on it, which approximates Thompson sampling.
    Targets use an independent index, so states that lead to uncertain ones gain value.

    `observations` is a count of states, the shape of an array, or a Gymnasium space; `actions` is
    a count or a `Discrete` space. With `standardise`, observations and rewards that are far from 1
    are scaled for the network. `prior_scale` sets how much untried actions vary with the index, in
    the network's units, and `sigma` the noise stored with each step, in those of your rewards.
    Each update trains on one batch, and the target network is copied every `target_period`.

    The loss is averaged over all indices exactly; `index_samples=20` samples it as the paper does.
    With `optimism` above 1, acting and targets take the best value over that many indices.

    >>> import fastbandit as fb
    >>> env = fb.DeepSea(4, seed=0)
    >>> agent = HyperAgent(env.n_states, env.n_actions, seed=0)
    >>> bool(fb.play_episodes(agent, env, 150).returns[-10:].mean() > 0.7)
    True
    """

    _CHECKS: ClassVar[dict[str, Check]] = IndexedQLearner._CHECKS | {
        "index_samples": lambda name, n: n if n is None else modest_count(name, n)
    }

    def __init__(
        self,
        observations: Any,
        actions: Any,
        *,
        index_dim: int = 4,
        prior_scale: float = 10.0,
        sigma: float = 0.0,
        optimism: int = 1,
        index_samples: int | None = None,
        discount: float = 0.99,
        standardise: bool = True,
        hidden: Sequence[int] = (64, 64),
        learning_rate: float = 1e-3,
        weight_decay: float = 0.0,
        batch_size: int = 128,
        target_period: int = 32,
        capacity: int = 10**6,
        warm_up: int = 128,
        device: torch.device | str = "cpu",
        seed: Seed = None,
    ) -> None:
        super().__init__(**arguments(locals()))

    def _differentiate(self, batch: list[Tensor]) -> None:
        observation, action, reward, next_observation, discount, perturbation = batch
        indices = self._indices(len(observation), self._settings["optimism"])
        online, target = self._next_values(next_observation, self._tensor(indices))
        targets = double_targets(online.amax(1), target.amax(1), reward, discount)
        if (samples := self._settings["index_samples"]) is None:
            self._fit(observation, action, targets, perturbation)
        else:
            drawn = self._tensor(self._indices(len(observation), samples))
            self._fit_samples(observation, action, targets[:, None], perturbation, drawn)


class HyperDQN(IndexedQLearner):
    """HyperAgent's forerunner (Li, Li, Zhang, Zhang and Luo, 2022), with the same arguments.

    Each batch draws `index_samples` indices, and each index is trained on its own targets. The
    index also sets the last layer's bias. The authors' DeepSea runs have `index_dim=2`,
    `batch_size=2560` and `capacity=200_000`.

    >>> agent = HyperDQN(observations=1, actions=2, prior_scale=1, warm_up=0, seed=0)
    >>> for step in range(200):
    ...     agent.update(0, step % 2, step % 2, 0, terminated=True)
    >>> agent.select(0)
    1
    """

    _INITIALISER: ClassVar[Initialiser] = "truncated"
    _ADAM: ClassVar[dict[str, float]] = {}
    _BIAS = True

    def __init__(
        self,
        observations: Any,
        actions: Any,
        *,
        index_dim: int = 4,
        prior_scale: float = 10.0,
        sigma: float = 0.0,
        index_samples: int = 20,
        discount: float = 0.99,
        standardise: bool = True,
        hidden: Sequence[int] = (64, 64),
        learning_rate: float = 1e-3,
        weight_decay: float = 0.0,
        batch_size: int = 128,
        target_period: int = 32,
        capacity: int = 10**6,
        warm_up: int = 128,
        device: torch.device | str = "cpu",
        seed: Seed = None,
    ) -> None:
        super().__init__(**arguments(locals()))

    def _redraw_head(self) -> None:
        head = self._head
        for weights, scale in (head.weight, 1.0), (head.prior, head.prior_scale):
            values = draws.truncated(self._rng, weights.shape, head.index_dim)
            values[: head.outputs] = 0
            draws.fill(weights, scale * values)

    def _differentiate(self, batch: list[Tensor]) -> None:
        observation, action, reward, next_observation, discount, perturbation = batch
        indices = self._tensor(self._indices(self._settings["index_samples"]))
        online, target = self._next_values(next_observation, indices)
        targets = double_targets(online, target, reward[:, None], discount[:, None])
        self._fit_samples(observation, action, targets, perturbation, indices)
