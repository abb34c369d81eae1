"""The tuner as a scikit-learn search."""

from __future__ import annotations

import copy
import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from fastbandit.extras import require
from fastbandit.tuning import Trial, Tuner
from fastbandit.tuning.conditions import Condition
from fastbandit.tuning.space import Space
from fastbandit.tuning.tuner import MethodName
from fastbandit_core.base import checks

require("sklearn", "sklearn")

from sklearn.exceptions import FitFailedWarning  # noqa: E402
from sklearn.model_selection import TimeSeriesSplit  # noqa: E402
from sklearn.model_selection._search import BaseSearchCV  # noqa: E402
from sklearn.utils import get_tags  # noqa: E402

__all__ = ["BanditSearchCV"]

Rows = list[dict[str, Any]]  # scikit-learn's record of each fit of one candidate
BRANCH = "param_distributions"
DRAWS = 1000  # that stand for a distribution with no quantiles


class BanditSearchCV(BaseSearchCV):
    """`RandomizedSearchCV` with `Tuner` choosing the candidates. `budget` replaces `n_iter`.

    `method` is as for `tune`. Hyperband and halving set the estimator's parameter named by
    `resource`, up to `max_resource`. `batch` candidates are chosen at a time, and `n_jobs` shares
    out their fits without changing the result. With `reshuffle`, each batch gets new folds, so
    that the winner does not owe its place to one split.

    `cv_results_` has a row for each trial, failed ones included. Where scores are noisy or of
    different resources, the rank is the tuner's own, so rank 1 is always `best_index_`.

    >>> from scipy import stats
    >>> from sklearn import datasets, svm
    >>> space = {"C": stats.loguniform(1e-3, 1e3), "gamma": stats.loguniform(1e-4, 10)}
    >>> search = BanditSearchCV(svm.SVC(), space, budget=15, random_state=0)
    >>> bool(search.fit(*datasets.load_iris(return_X_y=True)).best_score_ > 0.95)
    True
    """

    def __init__(
        self,
        estimator: Any,
        param_distributions: Mapping[str, Any] | list[Mapping[str, Any]],
        budget: int = 50,
        *,
        method: MethodName = "model",
        resource: str | None = None,
        max_resource: int | None = None,
        min_resource: int = 1,
        eta: int = 3,
        batch: int = 1,
        reshuffle: bool = False,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        random_state: int | np.random.RandomState | None = None,
        error_score: float | str = np.nan,
        return_train_score: bool = False,
    ) -> None:
        self.param_distributions, self.budget, self.method = param_distributions, budget, method
        self.resource, self.eta = resource, eta
        self.max_resource, self.min_resource = max_resource, min_resource
        self.batch, self.reshuffle, self.random_state = batch, reshuffle, random_state
        super().__init__(
            estimator,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = get_tags(self.estimator).target_tags.multi_output
        return tags

    def _run_search(self, evaluate_candidates: Callable[..., Any], *, callback_ctx: Any) -> None:
        budget, size = checks.count("budget", self.budget), checks.count("batch", self.batch)
        seed: Any = self.random_state
        rng = np.random.default_rng(seed.randint(2**31) if hasattr(seed, "randint") else seed)
        branches = _Branches(self.param_distributions, self.resource, rng)
        tuner = self._tuner(branches, rng)

        fits: dict[int, Rows] = {}
        errors: list[ValueError] = []
        results, n, same_folds = None, self.n_splits_, _SameFolds(self._checked_cv_orig)
        most = None if self.resource else -(-budget // size)
        with self._task(callback_ctx, "search", most) as search:
            while trials := tuner._ask_batch(size, budget):
                candidates = map(branches.params, trials)
                folds = self._new_folds(rng) if self.reshuffle else same_folds
                with self._task(search, "batch", len(trials) * n, False) as batch:
                    try:
                        results = evaluate_candidates(candidates, folds, None, batch)
                    except ValueError as error:
                        # scikit-learn gives up when all the fits of one call fail; we have more.
                        if "fits failed" not in str(error) or self.error_score == "raise":
                            raise
                        errors.append(error)
                        for trial in trials:
                            tuner.tell(trial, error)
                        continue
                for i, trial in enumerate(trials, -len(trials)):
                    fits[trial.number] = rows = results["fits"][i * n :][:n]
                    tuner.tell(trial, np.mean([self._score(row["test_scores"]) for row in rows]))
        if results is None:
            raise errors[0]
        if errors:
            failed = f"{len(tuner.trials) - len(fits)} candidates could not be fitted. The first:"
            warnings.warn(f"{failed}{errors[0]}", FitFailedWarning, stacklevel=2)
        # `fit` goes on to read the dict that the last call returned.
        results.clear()
        results.update(self._tabulate(tuner, branches.params, fits))

    def _tuner(self, branches: _Branches, rng: np.random.Generator) -> Tuner:
        limits = {name: getattr(self, name) for name in ("max_resource", "min_resource", "eta")}
        noisy = checks.flag("reshuffle", self.reshuffle) or None
        tuner = Tuner(branches.space, "maximize", self.method, rng, noisy=noisy, **limits)
        if (self.resource is None) != (self.max_resource is None):
            raise ValueError("resource and max_resource go together, for Hyperband and halving")
        branches.restrict(tuner._space)
        return tuner

    @contextmanager
    def _task(
        self, parent: Any, name: str, most: int | None, in_turn: bool = True
    ) -> Iterator[Any]:
        """Tell scikit-learn's callbacks, such as its progress bar, of a part of the work."""
        task = parent.subcontext(name, max_subtasks=most, sequential_subtasks=in_turn)
        yield task.call_on_fit_task_begin(estimator=self)
        task.call_on_fit_task_end(estimator=self)

    def _format_results(self, params: Any, n_splits: int, out: Rows, more: Any = None) -> Any:
        """Put the table off until the end: making it after every trial takes quadratic time."""
        return {"fits": out}

    def _new_folds(self, rng: np.random.Generator) -> Any:
        folds = copy.copy(self._checked_cv_orig)
        # TimeSeriesSplit has a random_state, but ignores it.
        if not hasattr(folds, "random_state") or isinstance(folds, TimeSeriesSplit):
            raise ValueError(f"reshuffle needs a cv that can shuffle, got {checks.show(self.cv)}")
        folds.shuffle, folds.random_state = True, int(rng.integers(2**31))
        return folds

    def _score(self, scores: Any) -> Any:
        if not isinstance(scores, dict):
            return scores
        if not isinstance(self.refit, str) or self.refit not in scores:
            raise ValueError(f"refit must name the metric to search on, one of {list(scores)}")
        return scores[self.refit]

    def _tabulate(self, tuner: Tuner, decode: Any, fits: dict[int, Rows]) -> Any:
        trials, example = tuner.trials, next(iter(fits.values()))[0]
        blank: dict[str, Any] = dict.fromkeys(example, 0.0)
        for name in example.keys() & {"test_scores", "train_scores"}:
            many = isinstance(example[name], dict)
            blank[name] = (
                dict.fromkeys(example[name], self.error_score) if many else self.error_score
            )
        out = [row for t in trials for row in fits.get(t.number, [blank] * self.n_splits_)]
        results = super()._format_results([decode(t) for t in trials], self.n_splits_, out)
        if self.resource is not None or tuner._history.noisy() or len(fits) < len(trials):
            ranking = tuner._method.ranking()
            metric = self.refit if isinstance(example["test_scores"], dict) else "score"
            ranks = results[f"rank_test_{metric}"]
            ranks[:] = len(ranking) + 1
            ranks[ranking] = np.arange(len(ranking)) + 1
        return results


class _SameFolds:
    """A splitter that shuffles gives new folds at each call, but candidates must share theirs."""

    def __init__(self, cv: Any) -> None:
        self.cv = cv
        self.folds: list[Any] = []

    def split(self, *data: Any, **params: Any) -> list[Any]:
        self.folds = self.folds or list(self.cv.split(*data, **params))
        return self.folds


class _Branches:
    """A dict or a list of dicts as one space, whose first parameter then says which dict."""

    def __init__(self, given: Any, resource: str | None, rng: np.random.Generator) -> None:
        dicts = list(given) if isinstance(given, list | tuple) else [given]
        if not dicts or not all(isinstance(branch, Mapping) for branch in dicts):
            raise TypeError(f"{BRANCH} must be a dict or a list of dicts, got {checks.show(given)}")
        if any(resource in branch for branch in dicts):
            raise ValueError(f"{resource!r} is the resource, so it cannot be searched over too")
        self.resource, self.alone = resource, len(dicts) == 1 and len(dicts[0]) > 0
        self.keys = [
            {name: name if self.alone else f"{name} in dict {i}" for name in branch}
            for i, branch in enumerate(dicts)
        ]
        self.space = {} if self.alone else {BRANCH: [str(i) for i in range(len(dicts))]}
        for branch, keys in zip(dicts, self.keys, strict=True):
            self.space |= {keys[name]: _law(law, rng) for name, law in branch.items()}

    def restrict(self, space: Space) -> None:
        """Have the space ignore the parameters of the dicts that a point does not choose."""
        if self.alone:
            return
        names, n = list(space.axes), len(self.keys)
        for i, keys in enumerate(self.keys):
            others = [space.axes[BRANCH].place(str(j)) for j in range(n) if j != i]
            space.conditions.append(Condition(0, others, [names.index(k) for k in keys.values()]))
        space.size = sum(
            math.prod(float(space.axes[k].size) for k in ks.values()) for ks in self.keys
        )

    def params(self, trial: Trial) -> dict[str, Any]:
        keys = self.keys[0 if self.alone else int(trial.params[BRANCH])]
        params = {name: trial.params[key] for name, key in keys.items()}
        return params if self.resource is None else params | {self.resource: trial.resource}


def _law(given: Any, rng: np.random.Generator) -> Any:
    """scikit-learn also takes a tuple of options, and any object with `rvs`."""
    if hasattr(given, "rvs") and not hasattr(given, "ppf"):
        state = np.random.RandomState(rng.integers(2**31))
        return [given.rvs(random_state=state) for _ in range(DRAWS)]
    return list(given) if isinstance(given, tuple) else given
