"""Double Q-learning from a replay buffer, which the episodic agents all are."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, SupportsFloat, SupportsIndex

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from fastbandit._typing import Floats
from fastbandit.neural.caller import plain, plain_number
from fastbandit.neural.choice import best_of
from fastbandit.neural.head import IndexHead
from fastbandit.neural.learner import LARGEST_RAW, Check, Learner, fraction, modest_count
from fastbandit.neural.optimiser import Adam, flatten
from fastbandit.neural.replay import Columns, Replay
from fastbandit.neural.trunk import Initialiser, Trunk
from fastbandit.neural.units import ObservationUnits, RewardUnits
from fastbandit_core.base import checks
from fastbandit_core.base.forks import delaying_forks
from fastbandit_core.episodic import spaces


class QNetwork(nn.Module):
    """It maps observations to the trained terms of each action's value."""

    def __init__(self, trunk: Trunk, head: IndexHead) -> None:
        super().__init__()
        self.trunk, self.head = trunk, head

    def forward(self, observations: Tensor) -> Tensor:
        return self.head.trained_terms(self.trunk.forward(observations))


class QLearner(Learner):
    """A subclass gives the head, the loss, and the values to act on."""

    _CHECKS: ClassVar[dict[str, Check]] = Learner._CHECKS | {
        "observations": spaces.discrete_or_shape,
        "actions": spaces.discrete,
        "discount": fraction,
        "target_period": modest_count,
        "standardise": checks.flag,
    }
    _INITIALISER: ClassVar[Initialiser] = "xavier"
    _ADAM: ClassVar[dict[str, float]] = {"eps": 1.5e-4, "clip": 10.0}

    def _new_head(self, width: int) -> IndexHead:
        raise NotImplementedError

    def _act(self, observation: Tensor) -> int:
        raise NotImplementedError

    def _perturbation(self) -> Floats:
        return np.empty(0)

    def _new_trunk(self) -> Trunk:
        space = self._settings["observations"]
        inputs = math.prod(space) if isinstance(space, tuple) else space
        return Trunk(inputs, self._settings["hidden"], self._INITIALISER, self._device)

    def _new_network(self) -> QNetwork:
        trunk = self._new_trunk()
        return QNetwork(trunk, self._new_head(trunk.width))

    def _build(self) -> None:
        settings, space = self._settings, self._settings["observations"]
        inputs = math.prod(space) if isinstance(space, tuple) else 1
        checks.cells("a batch", settings["batch_size"] * max(inputs, *settings["hidden"], 1))
        self._online, self._target = self._new_network(), self._new_network()
        self._head = self._online.head
        self._optimiser = Adam(self._online.parameters(), settings["learning_rate"], **self._ADAM)
        self._target_weights = flatten(self._target.requires_grad_(False).parameters())
        observation = (
            ((math.prod(space),), np.float32) if isinstance(space, tuple) else ((), np.int64)
        )
        self._replay = Replay(
            settings["capacity"],
            observation=observation,
            action=((), np.int64),
            reward=((), np.float32),
            next_observation=observation,
            discount=((), np.float32),  # This is 0 for the last step of an episode.
            perturbation=((self._head.index_dim,), np.float32),
        )
        self._scales_observations = settings["standardise"] and isinstance(space, tuple)
        self._observation_units = ObservationUnits(inputs)
        self._reward_units = RewardUnits(settings.get("sigma", 0.0))

    def _redraw(self) -> None:
        self._online.trunk.redraw(self._rng)
        self._redraw_head()
        self._target_weights.copy_(self._optimiser.weights)

    def _redraw_head(self) -> None:
        self._head.redraw(self._rng)

    def _arrays(self) -> dict[str, Tensor | NDArray[Any]]:
        arrays = super()._arrays() | {"target_weights": self._target_weights}
        if self._settings["standardise"]:
            arrays["largest_reward"] = self._reward_units.largest
            arrays["rewards_scaled"] = self._reward_units.scaled
            arrays["positive_rewards"] = self._reward_units.gains
        if self._scales_observations:
            arrays["observation_scaler"] = self._observation_units.scaler.state
            arrays["observations_scaled"] = self._observation_units.scaled
        return arrays

    def _batch(self, records: Columns) -> list[Tensor]:
        """The buffer is in the user's units, so its records stay right when the scales move."""
        for name in ("observation", "next_observation") if self._scales_observations else ():
            records[name] = self._observation_units.apply(records[name])
        if (unit := self._reward_units.unit) != 1:
            for name in ("reward", "perturbation"):
                records[name] = records[name] / unit
        return super()._batch(records)

    def _input(self, observation: NDArray[Any]) -> Tensor:
        return self._tensor(self._observation_units.apply(observation[None]))

    def _terms_in_reward_units(self, observation: Any) -> Floats:
        """Return each action's value, and then what multiplies each entry of the index."""
        with self._lock, self._inference():
            terms = self._terms(self._input(self._read("observation", observation)))
            return np.asarray(terms[0].cpu().numpy().astype(float) * self._reward_units.unit)

    def _restore_replay(self, data: Mapping[str, Any]) -> None:
        super()._restore_replay(data)
        space, records = self._settings["observations"], self._replay.columns
        checks.reals("the saved actions", records["action"], 1, 0, self._settings["actions"] - 1)
        for name in () if isinstance(space, tuple) else ("observation", "next_observation"):
            checks.reals("the saved states", records[name], 1, 0, space - 1)

    def _terms(self, observations: Tensor) -> Tensor:
        return self._online.forward(observations) + self._frozen_terms(observations)

    def _frozen_terms(self, observations: Tensor) -> Tensor | float:
        return 0.0

    def _fit(
        self, observation: Tensor, action: Tensor, targets: Tensor, perturbation: Tensor
    ) -> None:
        """Find the gradient of the head's closed-form loss."""
        self._fit_by(
            observation, lambda terms: self._head.slope(terms, targets, perturbation, action)
        )

    def _fit_by(self, observation: Tensor, slope_by: Callable[[Tensor], Tensor]) -> None:
        activations = self._online.trunk.activations(observation)
        terms = self._head.trained_terms(activations[-1]).add_(self._frozen_terms(observation))
        slope = slope_by(terms)
        self._online.trunk.backward(activations, self._head.backward(activations[-1], slope))

    def _best(self, values: Tensor) -> int:
        return best_of(values.cpu().numpy(), self._rng)

    def _read(self, name: str, observation: Any) -> NDArray[Any]:
        space, observation = self._settings["observations"], plain(observation)
        shape = np.shape(observation)
        if shape != (space if isinstance(space, tuple) else ()):
            wanted = f"have shape {space}" if isinstance(space, tuple) else "be one whole number"
            raise ValueError(
                f"{name} must {wanted}, got shape {shape}: for those, make the agent with "
                f"observations={shape}"
            )
        if not isinstance(space, tuple):
            return np.array(checks.count(name, observation, 0, space - 1))
        if hasattr(observation, "keys"):
            raise TypeError(f"{name} is read by position, so it must be an array, with no labels")
        flat = checks.numbers(name, observation, len(space)).ravel()
        return checks.reals(name, flat, 1, -LARGEST_RAW, LARGEST_RAW).astype(np.float32)

    def select(self, observation: Any) -> int:
        """Return an action."""
        with self._lock, self._inference():
            observation = self._read("observation", observation)
            if self._replay.count < self._settings["warm_up"]:
                return int(self._rng.integers(self._settings["actions"]))
            return self._act(self._input(observation))

    def update(
        self,
        observation: Any,
        action: SupportsIndex,
        reward: SupportsFloat,
        next_observation: Any,
        terminated: bool,
        truncated: bool = False,
    ) -> None:
        """Store one step, and train on a batch of stored ones."""
        with self._lock:
            settings = self._settings
            terminated = checks.flag("terminated", plain_number(terminated))
            truncated = checks.flag("truncated", plain_number(truncated))
            step: dict[str, Any] = {
                "observation": self._read("observation", observation),
                "action": checks.count("action", action, 0, settings["actions"] - 1),
                "reward": checks.real("reward", plain_number(reward), -LARGEST_RAW, LARGEST_RAW),
                "next_observation": self._read("next_observation", next_observation),
                "discount": 0 if terminated else settings["discount"],
            }
            with delaying_forks:
                self._replay.add(**step, perturbation=self._perturbation())
                count = self._replay.count
                if settings["standardise"]:
                    self._reward_units.add(step["reward"], count)
                if self._scales_observations:
                    self._observation_units.add(
                        step["observation"], step["next_observation"], count
                    )
                if terminated or truncated:
                    self.new_episode()
                if count >= settings["warm_up"]:
                    self._train()
                    if self._steps % settings["target_period"] == 0:
                        self._target_weights.copy_(self._optimiser.weights)

    def new_episode(self) -> None:
        """Start an episode, as the last `update` of the one before does."""

    def values(self, observation: Any) -> Floats:
        """The estimated value of each action, with nothing added for exploration."""
        return self._terms_in_reward_units(observation)[0, :]


def double_targets(online: Tensor, target: Tensor, rewards: Tensor, discounts: Tensor) -> Tensor:
    """One network picks the next action, along the last axis, and the other values it."""
    later = target.gather(-1, online.argmax(-1, keepdim=True)).squeeze(-1)
    return torch.addcmul(rewards, discounts, later)
