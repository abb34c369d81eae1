"""Which likelihood, challenger sampler and stopping rule go with which reward model."""

from collections.abc import Callable
from functools import partial
from typing import Any

from fastbandit_core.base import checks
from fastbandit_core.best_arm import tilt
from fastbandit_core.best_arm.challenger_sampler import ChallengerSampler
from fastbandit_core.best_arm.strips import Strips
from fastbandit_core.models.beta import BetaPosterior
from fastbandit_core.models.bounded import BoundedPosterior
from fastbandit_core.models.gamma import GammaPosterior
from fastbandit_core.models.normal import NormalPosterior
from fastbandit_core.models.posterior import Posterior
from fastbandit_core.models.student import StudentPosterior
from fastbandit_core.stopping import assumptions
from fastbandit_core.stopping.bounded import BoundedLikelihood
from fastbandit_core.stopping.counts import CountLikelihood
from fastbandit_core.stopping.likelihood import Likelihood
from fastbandit_core.stopping.mixture import MixtureMartingale
from fastbandit_core.stopping.mixture_rule import MixtureRule
from fastbandit_core.stopping.rule import Bayes, BernoulliTheorem, Chernoff, GaussianTheorem
from fastbandit_core.stopping.student import StudentLikelihood

Maker = Callable[..., Any] | None


def _is_coin(model: Any, posterior: Posterior) -> bool:
    """Bernoulli shares its posterior with Bounded, which states a range."""
    return isinstance(posterior, BetaPosterior) and not hasattr(model, "high")


def likelihood(model: Any, posterior: Posterior) -> Likelihood:
    if _is_coin(model, posterior) or isinstance(posterior, GammaPosterior):
        return CountLikelihood(posterior, _is_coin(model, posterior))
    if isinstance(posterior, BetaPosterior):
        return BoundedLikelihood(posterior)
    if isinstance(posterior, StudentPosterior):
        return StudentLikelihood(posterior)
    if isinstance(posterior, NormalPosterior):
        return Likelihood(posterior)
    raise TypeError(f"best-arm identification does not support {checks.show(model)}")


def has_race(posterior: Posterior) -> bool:
    """A race's bets need rewards in a known range."""
    return isinstance(posterior, BetaPosterior)


def challenger_sampler(posterior: Posterior, sign: float) -> ChallengerSampler:
    kinds: dict[type, type[ChallengerSampler]] = {
        NormalPosterior: tilt.Tilt,
        BetaPosterior: tilt.BetaTilt,
        BoundedPosterior: tilt.BetaTilt,
        GammaPosterior: tilt.GammaTilt,
        StudentPosterior: Strips,
    }
    return kinds[type(posterior)](posterior, sign)


def stopping(
    name: Any, model: Any, posterior: Posterior, mixture: MixtureMartingale
) -> tuple[Maker, Maker]:
    """Makers of the rule, from the GLRs and delta, and of its check, from the posterior."""
    checks.option("stopping", name, ("mixture", "theorem", "heuristic", "bayes", None))
    checks_by_model: dict[type, Maker] = {
        NormalPosterior: assumptions.Noise,
        StudentPosterior: assumptions.Repeats,
        GammaPosterior: assumptions.Overdispersion,
    }
    check = checks_by_model.get(type(posterior))
    if name is None:
        return None, None
    if name == "mixture":
        skew = isinstance(posterior, StudentPosterior)
        return partial(MixtureRule, mixture=mixture), assumptions.Skewness if skew else check
    if name == "heuristic":
        return Chernoff, check
    if name == "theorem" and isinstance(posterior, NormalPosterior):
        return GaussianTheorem, check
    if name == "theorem" and _is_coin(model, posterior):
        return BernoulliTheorem, assumptions.Fractions
    if isinstance(posterior, NormalPosterior) and model.prior_variance is None:
        return Bayes, check
    covered = "and Bernoulli()" if name == "theorem" else "with its flat prior"
    raise ValueError(
        f"stopping={name!r} is proved only for Gaussian(sigma) {covered}; "
        "stopping='mixture' is proved for every model"
    )
