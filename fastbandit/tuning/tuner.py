"""The tuner, step by step."""

from __future__ import annotations

import math
import threading
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from fastbandit.table import Table
from fastbandit.tuning import record, report
from fastbandit.tuning.dttts import DynamicTopTwo
from fastbandit.tuning.guided import Guided
from fastbandit.tuning.history import History, Proposal, Trial
from fastbandit.tuning.hyperband import Halvings
from fastbandit.tuning.lost import LostTrials
from fastbandit.tuning.method import Method
from fastbandit.tuning.space import SavedSpace, Space
from fastbandit_core.base import checks
from fastbandit_core.base.forks import call_after_fork, delaying_forks, lock_for_child
from fastbandit_core.base.saving import make_state, read_state
from fastbandit_core.infinite.brackets import Brackets

if TYPE_CHECKING:
    from fastbandit._typing import Floats, Seed

Direction = Literal["maximize", "minimize"]
MethodName = Literal["model", "dttts", "hyperband", "halving", "random"]
SIGNS = {"maximize": 1, "minimize": -1}
METHODS = {"model": Guided, "dttts": DynamicTopTwo, "random": Method}
WITH_RESOURCE = ("hyperband", "halving")
OWN = frozenset(["_lock", "_space", "_settings", "_plan", "_history", "_method", "_lost"])


def outcome(value: Any) -> tuple[float, str | None]:
    """A result as a finite number and no error, or as NaN and why."""
    if isinstance(value, BaseException):
        return math.nan, f"{type(value).__name__}: {value}"
    number = checks.number("a trial's value", value)
    return (number, None) if math.isfinite(number) else (math.nan, f"the value was {number}")


class Tuner:
    """Hyper-parameter search by ask and tell. `tune` describes the arguments.

    Several trials may be out at once, from several threads, and be told in any order.

    >>> from scipy import stats
    >>> tuner = Tuner({"x": stats.uniform(-5, 10)}, direction="minimize", seed=0)
    >>> for _ in range(25):
    ...     trial = tuner.ask()
    ...     tuner.tell(trial, (trial.params["x"] - 2) ** 2)
    >>> round(tuner.best_params["x"], 1)
    2.0
    """

    def __init__(
        self,
        space: Mapping[str, Any],
        direction: Direction = "maximize",
        method: MethodName = "model",
        seed: Seed = None,
        *,
        noisy: bool | None = None,
        max_resource: int | None = None,
        min_resource: int = 1,
        eta: int = 3,
    ) -> None:
        self._lock = threading.RLock()
        self._space = Space(space)
        self._settings: dict[str, Any] = {
            "direction": checks.option("direction", direction, SIGNS),
            "method": checks.option("method", method, [*METHODS, *WITH_RESOURCE]),
            "noisy": None if noisy is None else checks.flag("noisy", noisy),
        }
        self._plan = None
        if method in WITH_RESOURCE:
            if max_resource is None:
                raise ValueError(f"method={method!r} needs max_resource")
            self._plan = plan = Brackets(max_resource, eta, min_resource)
            self._settings.update(
                max_resource=plan.max_resource, min_resource=plan.min_resource, eta=plan.eta
            )
        elif (max_resource, min_resource, eta) != (None, 1, 3):
            raise ValueError(
                f"max_resource, min_resource and eta are for 'hyperband' and 'halving', "
                f"not method={method!r}"
            )
        self.reset(seed)
        call_after_fork(Tuner._recover_from_fork, self)

    @cached_property
    def _lock(self) -> Any:
        """Every call takes the lock first, so this runs only if __init__ has not."""
        raise RuntimeError(f"this {type(self).__name__} was not set up: call super().__init__()")

    def reset(self, seed: Seed = None) -> None:
        """Forget all trials, and start the random stream that `seed` gives a new tuner."""
        with self._lock:
            settings, name = self._settings, self._settings["method"]
            history = History(self._space.dim, SIGNS[settings["direction"]], settings["noisy"])
            parts = self._space, history, seed
            plan = self._plan
            method = Halvings(*parts, plan, name == "hyperband") if plan else METHODS[name](*parts)
            self._history, self._method, self._lost = history, method, LostTrials(history)

    def reseed(self, seed: Seed = None) -> None:
        """Move to another random stream, keeping all trials. With None, the tuner is unseeded."""
        with self._lock:
            self._method.reseed(seed)

    _start_run = reseed  # Studies call this on a tuner that a user's agent holds.

    def _renew_stream(self) -> None:
        if not self._method.seeded:
            self._method.reseed(None)

    def _recover_from_fork(self) -> None:
        self._lock = lock_for_child(self._lock)
        self._renew_stream()

    def _require(self, settings: Mapping[str, Any], owner: str) -> None:
        with self._lock:
            for name, value in settings.items():
                if (own := self._settings.get(name)) != value:
                    raise ValueError(f"{owner} has {name}={own!r}, not {value!r}")

    def ask(self) -> Trial:
        """The next trial to run. After a load, it may be one that was out and seems to be lost."""
        with self._lock:
            return self._lost.reissue() or self._ask_batch(1, None)[0]

    def _ask_batch(self, size: int, budget: int | None) -> list[Trial]:
        """Up to `size` trials; none once the budget is spent and every trial is told."""
        trials: list[Trial] = []
        with self._lock:
            while len(trials) < size and (proposal := self._method.propose(budget)):
                params = self._params(proposal.point)
                with delaying_forks:
                    trials.append(self._history.open(proposal, params))
        return trials

    def _params(self, point: Floats) -> dict[str, Any]:
        return self._space.params(point, self._history.first_params(point))

    def tell(self, trial: Trial | int, value: float | BaseException) -> None:
        """Record the result of a trial, given itself or by number.

        NaN, an infinity or an exception marks it as failed, and it can then never win.
        """
        self._tell(trial, *outcome(value))

    def _tell(self, trial: Trial | int, value: float, error: str | None) -> None:
        number = trial.number if isinstance(trial, Trial) else checks.count("trial", trial, 0)
        with self._lock:
            asked = self._history.trials[number : number + 1]
            if not asked or (isinstance(trial, Trial) and not same_trial(trial, asked[0])):
                raise ValueError(f"trial {number} did not come from this tuner")
            if asked[0].value is not None:
                if number in self._lost.reissued:
                    return
                raise ValueError(f"trial {number} was already told: its value is {asked[0].value}")
            with delaying_forks:
                self._history.close(number, value, error)

    def add(self, params: Mapping[str, Any], value: float | BaseException | None = None) -> Trial:
        """Record a trial of your own choosing, at full resource. Without a value, tell it later."""
        with self._lock:
            point, result = self._space.point(params), None if value is None else outcome(value)
            proposal = Proposal(point, self._settings.get("max_resource"))
            params = self._space.params(point, self._space.exact(params))
            with delaying_forks:
                number = self._history.open(proposal, params).number
                if result:
                    self._history.close(number, *result)
            return self._history.trials[number]

    @property
    def trials(self) -> list[Trial]:
        """Every trial so far, in order of number."""
        with self._lock:
            return list(self._history.trials)

    @property
    def best_params(self) -> dict[str, Any]:
        """The configuration to use. Under noise it need not be that of the luckiest trial."""
        return dict(self._best_trial().params)

    @property
    def best_value(self) -> float:
        """The mean result of `best_params`, at the largest resource that it was given."""
        return self._best()[1]

    def _best_trial(self) -> Trial:
        with self._lock:
            if (number := self._method.best()) is not None:
                return self._history.trials[number]
            errors = [trial.error for trial in self._history.trials if trial.error]
        if errors:
            raise RuntimeError(f"all {len(errors)} trials failed; the first: {errors[0]}")
        raise RuntimeError("no trial has finished yet")

    def _best(self) -> tuple[Trial, float]:
        with self._lock:
            history, best = self._history, self._best_trial()
            same = history.succeeded
            same = same[history.configs[same] == history.configs[best.number]]
            same = same[[history.trials[number].resource == best.resource for number in same]]
            return best, history.sign * float(history.mean_scores(same)[0])

    def summary(self) -> Table:
        """A table of the trials, from the recommended one down."""
        with self._lock:
            return report.table(
                self._history.trials, list(self._space.axes), self._method.ranking()
            )

    def plot(self, ax: Any = None) -> Any:
        """Draw each result and the best so far against the budget spent. Return the axes."""
        with self._lock:
            return report.plot(self.trials, self._history.sign, self._method.cost, ax)

    def __repr__(self) -> str:
        with self._lock:
            settings = ", ".join(f"{k}={v!r}" for k, v in self._settings.items() if v is not None)
        return f"<Tuner over {self._space.dim} parameters, {settings}: {len(self._history)} trials>"

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            settings = self._settings
            trials = record.export_trials(self._history, self._space, settings.get("max_resource"))
            return make_state(
                {"space": self._space.given, **settings},
                trials | self._method.export_data() | self._lost.export_data(),
                {name: value for name, value in vars(self).items() if name not in OWN},
            )

    def __setstate__(self, saved: dict[str, Any]) -> None:
        saved = read_state(saved)
        settings = saved["settings"] | {"space": SavedSpace(saved["settings"]["space"])}
        Tuner.__init__(self, seed=0, **settings)
        max_resource = self._settings.get("max_resource")
        record.import_trials(self._history, self._space, max_resource, saved["data"])
        self._method.import_data(saved["data"])
        self._lost.import_data(saved["data"])
        self._renew_stream()
        if clashes := OWN & saved["attributes"].keys():
            raise ValueError(f"the saved state does not fit: it sets {sorted(clashes)}")
        vars(self).update(saved["attributes"])


def same_trial(first: Trial, second: Trial) -> bool:
    """Only plain values are compared: a trial may have been pickled, and objects copied with it."""
    plain = {k: v for k, v in second.params.items() if isinstance(v, str | int | float) and v == v}
    return first.resource == second.resource and plain.items() <= first.params.items()
