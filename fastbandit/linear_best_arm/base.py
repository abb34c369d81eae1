"""The constructor that searches over linear arms share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

from fastbandit.finite import FiniteAgent
from fastbandit.linear_best_arm.summary import summarize
from fastbandit.models import Gaussian
from fastbandit.table import Table
from fastbandit_core.base import checks
from fastbandit_core.linear_best_arm import agent

if TYPE_CHECKING:
    from collections.abc import Hashable

    from numpy.typing import ArrayLike

    from fastbandit._typing import Arms, Seed
    from fastbandit.best_arm.base import Direction

Stopping = Literal["mixture", "theorem", "heuristic"] | None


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

        - `arms`: a label for each row, such as a DataFrame's index.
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

    def summary(self, control: Hashable = None) -> Table:
        """Where the search stands: a row for each arm, and notes in plain words.

        `mean` is of the arm's own rewards, and `estimate` is fitted from all. Once every arm has
        a reward, and if there is no ridge, `low` and `high` bound each arm's mean, all together
        and however often you look, but for a chance of delta. With `control`, the same goes for
        each arm's fitted lift over that arm.
        """
        return summarize(self, control)
