"""The constructor and the summary that searches over linear arms share."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

import numpy as np

from fastbandit.best_arm.summary import as_confidence, verdict
from fastbandit.finite import FiniteAgent
from fastbandit.models import Gaussian
from fastbandit.table import Table
from fastbandit_core import checks
from fastbandit_core.linear_best_arm import agent
from fastbandit_core.linear_best_arm.geometry import geometry
from fastbandit_core.linear_best_arm.stopping import mixture_constant

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from fastbandit._typing import Arms, Seed
    from fastbandit.best_arm.base import Direction

Stopping = Literal["mixture", "theorem", "heuristic"] | None
MISFIT = 1e-6  # a lack of fit is reported when noise alone would show it this seldom


class Options(TypedDict, total=False):
    """The keywords that every search takes."""

    arms: Arms | None
    direction: Direction
    sub_gaussian: bool
    theta_bound: float | None
    ridge: float | None
    seed: Seed


DEFAULTS: dict[str, Any] = {
    **dict.fromkeys(Options.__annotations__),
    "direction": "maximize",
    "sub_gaussian": False,
}


class LinearSearch(FiniteAgent, agent.LinearSearch):
    def __init__(
        self,
        features: ArrayLike,
        delta: float = 0.05,
        sigma: float = 1.0,
        epsilon: float = 0.0,
        stopping: Stopping = "mixture",
        **options: Unpack[Options],
    ) -> None:
        """Seek an arm within `epsilon` of the best, and be wrong with chance at most `delta`.

        `features` has a row for each arm. A reward is the row times unknown weights, plus normal
        noise of standard deviation `sigma`. `stopping` is "mixture" (proved), "theorem" (the
        published rule), "heuristic" (no proof), or None never to stop. The options are:

        - `arms`: a label for each row.
        - `direction`: "maximize" (the default) or "minimize".
        - `sub_gaussian`: True allows any noise that is sub-Gaussian at the scale `sigma`.
        - `theta_bound`: a bound on the length of the weights, which "theorem" needs.
        - `ridge`: the fit's penalty; by default 1 for "theorem", else 0.
        - `seed`.
        """
        self._set_up(features, delta, sigma, epsilon, stopping, options)

    def _set_up(
        self,
        features: ArrayLike,
        delta: float,
        sigma: float,
        epsilon: float,
        stopping: Stopping,
        options: Options,
        **rule: Any,
    ) -> None:
        for name in options.keys() - DEFAULTS.keys():
            raise TypeError(f"{type(self).__name__} has no option {name!r}")
        model = Gaussian(checks.positive("sigma", sigma))
        search = {"delta": delta, "epsilon": epsilon, "stopping": stopping, **DEFAULTS, **options}
        super().__init__(features=features, model=model, **search, **rule)

    def summary(self) -> Table:
        """Where the search stands: a row for each arm, and notes in plain words.

        `mean` is of the arm's own rewards, and `estimate` is fitted from all. Once every arm has
        a reward, and if there is no ridge, `low` and `high` bound each arm's mean, all together
        and however often you look, but for a chance of delta.
        """
        from scipy.special import gammainccinv

        search = copy.copy(self)  # other threads may update the original between the columns
        settings, counts, chances = search._settings, search.counts, search.probability_best()
        estimates, errors, log_det = search._fitted()
        leader = search.arms.index(search.recommend())
        notes = verdict(search, [checks.show(arm) for arm in search.arms], leader, chances[leader])
        reach = np.full(len(counts), np.nan)
        if counts.all() and not settings["ridge"] and settings["stopping"] != "theorem":
            dim, delta = geometry(settings["features"]).rows.shape[1], settings["delta"]
            level = mixture_constant(delta, dim, settings["sub_gaussian"]) + log_det / 2
            reach = errors * np.sqrt(2 * level)
            notes.append(
                f"If the model fits, the intervals hold with {as_confidence(delta)} confidence, "
                "all together and however often you look."
            )
            misses = np.abs(search.means - estimates) * np.sqrt(counts)
            spare = len(counts) - dim
            allowed = np.sqrt(2 * gammainccinv(spare / 2, MISFIT)) if spare else np.inf
            if np.linalg.norm(misses) > allowed * settings["model"].sigma:
                notes.append(
                    "The model does not fit: the arms' own means are too far from their estimates. "
                    "A feature is missing, such as a column of ones, or sigma is too small."
                )
        columns = {"arm": search.arms, "pulls": counts, "mean": search.means, "estimate": estimates}
        bounds = {"low": estimates - reach, "high": estimates + reach}
        return Table({**columns, **bounds, "probability_best": chances}, notes)
