"""DQN, which explores by dithering."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import torch
from torch import Tensor

from fastbandit.neural.head import UNDRAWN, IndexHead
from fastbandit.neural.learner import Check, fraction
from fastbandit.neural.q_learning import QLearner, double_targets
from fastbandit_core.base.checks import arguments

if TYPE_CHECKING:
    from fastbandit._typing import Seed


class DQN(QLearner):
    """Double DQN (van Hasselt, Guez and Silver, 2016), acting at random with probability `epsilon`.

    It is `HyperAgent` without the index and the prior, and has the same other arguments.

    >>> agent = DQN(observations=1, actions=2, warm_up=0, epsilon=0, seed=0)
    >>> for step in range(100):
    ...     agent.update(0, step % 2, step % 2, 0, terminated=True)
    >>> agent.select(0)
    1
    """

    _CHECKS: ClassVar[dict[str, Check]] = QLearner._CHECKS | {"epsilon": fraction}

    def __init__(
        self,
        observations: Any,
        actions: Any,
        *,
        epsilon: float = 0.05,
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

    def _new_head(self, width: int) -> IndexHead:
        actions = self._settings["actions"]
        return IndexHead(
            width, actions, 0, bias=True, device=self._device, dtype=torch.float32, seed=UNDRAWN
        )

    def _act(self, observation: Tensor) -> int:
        if self._rng.random() < self._settings["epsilon"]:
            return int(self._rng.integers(self._settings["actions"]))
        return self._best(self._terms(observation)[0, 0])

    def _differentiate(self, batch: list[Tensor]) -> None:
        observation, action, reward, next_observation, discount, perturbation = batch
        online, target = (
            self._online.forward(next_observation)[:, 0],
            self._target.forward(next_observation)[:, 0],
        )
        self._fit(
            observation, action, double_targets(online, target, reward, discount), perturbation
        )
