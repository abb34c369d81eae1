"""Reward models: what an agent assumes about its rewards, and believes before it sees any.

A model is an immutable description that any number of agents may share. Each prior parameter is
one number for all arms, a sequence with one for each, or a dict or Series by label.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from fastbandit_core.base import checks, labels
from fastbandit_core.models.beta import BetaPosterior
from fastbandit_core.models.bounded import BoundedPosterior
from fastbandit_core.models.gamma import GammaPosterior
from fastbandit_core.models.normal import NormalPosterior
from fastbandit_core.models.posterior import Posterior
from fastbandit_core.models.student import StudentPosterior

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from fastbandit._typing import Integers

__all__ = ["Bernoulli", "Bounded", "Gaussian", "Model", "Poisson"]


class Model:
    """The base of the reward models."""

    _PRIORS: ClassVar[tuple[str, ...]] = ()  # the parameters that may be given per arm

    def _posterior(self, n_arms: int) -> Posterior:
        raise NotImplementedError

    def _in_order(self: Any, arms: Sequence[Any], source: Any = None) -> Any:
        """The model with any priors by label in the order of these arms, read from `source`."""
        changes = {
            name: labels.in_order(name, prior, arms, source)
            for name in self._PRIORS
            if isinstance(prior := getattr(self, name), labels.ByLabel)
        }
        return replace(self, **changes) if changes else self

    def _for_arms(
        self: Any, sources: Integers, new: Model | None = None, new_arms: Sequence[Any] = ()
    ) -> Any:
        """The model with the priors of the arms at these positions; -1, last, takes `new`'s."""
        if not isinstance(new, Model | None):
            raise TypeError(f"the new arm's model must be a reward model, got {checks.show(new)}")
        own = {name: labels.unlabelled(value) for name, value in vars(self).items()}
        added = own if new is None else vars(new)
        if new is None and tuple not in map(type, own.values()):
            return self
        shared = [name for name in own if name not in self._PRIORS or own[name] is None]
        if new is not None and (
            type(new) is not type(self) or any(own[n] != added[n] for n in shared)
        ):
            raise ValueError(
                "the new arm's model may differ only in its prior, and has a prior_variance only "
                f"if the others do; got {new!r}"
            )
        changes = {}
        for name in own.keys() - shared:
            each, extra = own[name], added[name]
            if isinstance(extra, labels.ByLabel):
                extra = checks.per_arm(name, labels.in_order(name, extra, new_arms), len(new_arms))
                extra = np.pad(extra, (len(sources) - len(new_arms), 0))
            elif sources[-1] < 0 and not isinstance(extra, float):
                raise ValueError(f"give the new arm's prior, as a model with one number for {name}")
            if isinstance(each, tuple) or np.any(each != extra):
                old = np.take(each, sources) if isinstance(each, tuple) else each
                changes[name] = np.where(sources < 0, extra, old) if sources[-1] < 0 else old
        return replace(self, **changes) if changes else self

    def __setstate__(self, state: dict[str, Any]) -> None:
        type(self).__init__(self, **state)  # a loaded model is checked like a new one

    def _clean(self, name: str, check: Callable[[str, Any], object]) -> None:
        object.__setattr__(self, name, check(name, getattr(self, name)))

    def _clean_prior(self, name: str, check: Callable[[str, Any], float]) -> None:
        self._clean(name, lambda name, value: labels.one_or_many(name, value, check))


def _pseudo_count(name: str, value: Any) -> float:
    """Outside this range a posterior is too wide or too narrow for doubles to resolve."""
    return checks.real(name, checks.positive(name, value), 1e-6, 1e15)


@dataclass(frozen=True)
class Bernoulli(Model):
    """Rewards in [0, 1], with a Beta(alpha, beta) prior. A reward of 0.3 is 0.3 of a success.

    >>> Bernoulli(alpha=1, beta=[50, 20])
    Bernoulli(alpha=1.0, beta=(50.0, 20.0))
    """

    alpha: ArrayLike = 1.0
    beta: ArrayLike = 1.0
    _PRIORS = ("alpha", "beta")

    def __post_init__(self) -> None:
        self._clean_prior("alpha", _pseudo_count)
        self._clean_prior("beta", _pseudo_count)

    def _posterior(self, n_arms: int) -> Posterior:
        advice = "for other rewards use model=Bounded(low, high), Gaussian() or Poisson()"
        return BetaPosterior(n_arms, self.alpha, self.beta, 0, 1, False, advice)


@dataclass(frozen=True)
class Bounded(Model):
    """Rewards of any distribution from `low` to `high`, such as revenue.

    With `clip=True` a reward outside the range is moved to its edge instead of being refused,
    and all answers are then about the clipped rewards. The prior is Beta(alpha, beta), stretched
    over the range. The posterior is narrower the less the rewards vary.
    """

    low: float
    high: float
    clip: bool = False
    _: KW_ONLY
    alpha: ArrayLike = 1.0
    beta: ArrayLike = 1.0
    _PRIORS = ("alpha", "beta")

    def __post_init__(self) -> None:
        self._clean("low", checks.real)
        self._clean("high", checks.real)
        checks.positive("high - low", self.high - self.low)
        self._clean("clip", checks.flag)
        self._clean_prior("alpha", _pseudo_count)
        self._clean_prior("beta", _pseudo_count)

    def _posterior(self, n_arms: int) -> Posterior:
        advice = "clip it, or start again with a wider range or Bounded(..., clip=True)"
        return BoundedPosterior(
            n_arms, self.alpha, self.beta, self.low, self.high, self.clip, advice
        )


@dataclass(frozen=True)
class Gaussian(Model):
    """Real rewards with standard deviation `sigma`, or with one learned per arm if it is None.

    By default the prior is flat, so that the rewards' units and offset do not matter; an agent
    then first pulls each arm once, or four times if it learns the noise. Given `prior_variance`,
    the prior of each arm's mean has that variance about `prior_mean`. It is normal if sigma is
    known; otherwise normal-inverse-gamma, as strong as one reward for the mean and three for the
    noise.
    """

    sigma: float | None = None
    _: KW_ONLY
    prior_mean: ArrayLike = 0.0
    prior_variance: ArrayLike | None = None
    _PRIORS = ("prior_mean", "prior_variance")

    def __post_init__(self) -> None:
        if self.sigma is not None:
            self._clean("sigma", checks.positive)
        self._clean_prior("prior_mean", checks.real)
        if self.prior_variance is not None:
            self._clean_prior("prior_variance", checks.positive)
        elif self.prior_mean != 0:
            raise ValueError("prior_mean needs a prior_variance: without one the prior is flat")

    def _posterior(self, n_arms: int) -> Posterior:
        if self.sigma is None:
            return StudentPosterior(n_arms, self.prior_mean, self.prior_variance)
        return NormalPosterior(n_arms, self.sigma, self.prior_mean, self.prior_variance)


@dataclass(frozen=True)
class Poisson(Model):
    """Counts, with a Gamma(shape, rate) prior on each arm's mean.

    The default is flat, so that it suits counts of any size; an agent then first pulls each arm
    once.
    """

    shape: ArrayLike = 1.0
    rate: ArrayLike = 0.0
    _PRIORS = ("shape", "rate")

    def __post_init__(self) -> None:
        self._clean_prior("shape", _pseudo_count)
        self._clean_prior("rate", lambda name, value: checks.real(name, value, 0))
        rates = np.asarray(labels.unlabelled(self.rate))
        checks.positive("a rate above 0", rates.min(initial=1, where=rates > 0))

    def _posterior(self, n_arms: int) -> Posterior:
        return GammaPosterior(n_arms, self.shape, self.rate)
