"""Which evidence, challenger sampler and stopping rule go with which reward model."""

from collections.abc import Callable
from functools import partial
from typing import Any

from fastbandit_core import checks
from fastbandit_core.best_arm import misfit, tilt
from fastbandit_core.best_arm.bounded import BoundedEvidence, BoundedPosterior
from fastbandit_core.best_arm.counts import CountEvidence
from fastbandit_core.best_arm.evidence import Evidence
from fastbandit_core.best_arm.mixture import Mixture
from fastbandit_core.best_arm.mixture_rule import MixtureRule
from fastbandit_core.best_arm.stopping import Bayes, BernoulliTheorem, Chernoff, GaussianTheorem
from fastbandit_core.best_arm.strips import Strips
from fastbandit_core.best_arm.student import StudentEvidence
from fastbandit_core.best_arm.upset import Upset
from fastbandit_core.models.beta import BetaPosterior
from fastbandit_core.models.gamma import GammaPosterior
from fastbandit_core.models.normal import NormalPosterior
from fastbandit_core.models.posterior import Posterior
from fastbandit_core.models.student import StudentPosterior

Maker = Callable[..., Any] | None


def _is_coin(model: Any, posterior: Posterior) -> bool:
    """Bernoulli shares its posterior with Bounded, which states a range."""
    return isinstance(posterior, BetaPosterior) and not hasattr(model, "high")


def belief(model: Any, posterior: Posterior) -> Posterior:
    """The posterior for a search. Under Bounded it heeds the variance, as the evidence does."""
    if isinstance(posterior, BetaPosterior) and not _is_coin(model, posterior):
        return BoundedPosterior(posterior, model.alpha, model.beta)
    return posterior


def evidence(model: Any, posterior: Posterior) -> Evidence:
    if _is_coin(model, posterior) or isinstance(posterior, GammaPosterior):
        return CountEvidence(posterior, _is_coin(model, posterior))
    if isinstance(posterior, BetaPosterior):
        return BoundedEvidence(posterior)
    if isinstance(posterior, StudentPosterior):
        return StudentEvidence(posterior)
    if isinstance(posterior, NormalPosterior):
        return Evidence(posterior)
    raise TypeError(f"best-arm identification does not support {checks.show(model)}")


def upset(posterior: Posterior, sign: float) -> Upset:
    kinds: dict[type, type[Upset]] = {
        NormalPosterior: tilt.Tilt,
        BetaPosterior: tilt.BetaTilt,
        BoundedPosterior: tilt.BetaTilt,
        GammaPosterior: tilt.GammaTilt,
        StudentPosterior: Strips,
    }
    return kinds[type(posterior)](posterior, sign)


def stopping(name: Any, model: Any, posterior: Posterior, mixture: Mixture) -> tuple[Maker, Maker]:
    """Makers of the rule, from standings and delta, and of a watch on the posterior for misfits."""
    checks.option("stopping", name, ("mixture", "theorem", "heuristic", "bayes", None))
    watches: dict[type, Maker] = {
        NormalPosterior: misfit.Noise,
        StudentPosterior: misfit.Repeats,
        GammaPosterior: misfit.Overdispersion,
    }
    watch = watches.get(type(posterior))
    if name is None:
        return None, None
    if name == "mixture":
        return partial(MixtureRule, mixture=mixture), watch
    if name == "heuristic":
        return Chernoff, watch
    if name == "theorem" and isinstance(posterior, NormalPosterior):
        return GaussianTheorem, watch
    if name == "theorem" and _is_coin(model, posterior):
        return BernoulliTheorem, misfit.Fractions
    if isinstance(posterior, NormalPosterior) and model.prior_variance is None:
        return Bayes, watch
    covered = "and Bernoulli()" if name == "theorem" else "with its flat prior"
    raise ValueError(
        f"stopping={name!r} is proved only for Gaussian(sigma) {covered}; "
        "stopping='mixture' is proved for every model"
    )
