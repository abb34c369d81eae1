"""The tuner as a scikit-learn search."""

from __future__ import annotations

import copy
import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from fastbandit.extras import require
from fastbandit.tuning import Trial, Tuner
from fastbandit.tuning.conditions import Condition
from fastbandit.tuning.space import Space, is_distribution
from fastbandit.tuning.tuner import MethodName
from fastbandit_core.base import checks

require("sklearn", "sklearn")

from scipy.stats import rankdata  # noqa: E402
from sklearn.base import is_classifier  # noqa: E402
from sklearn.exceptions import FitFailedWarning  # noqa: E402
from sklearn.model_selection import TimeSeriesSplit, check_cv  # noqa: E402
from sklearn.model_selection._search import BaseSearchCV  # noqa: E402
from sklearn.utils import check_random_state, get_tags  # noqa: E402

__all__ = ["BanditSearchCV"]

Rows = list[dict[str, Any]]  # These are scikit-learn's records of one candidate's fits.
BRANCH = "param_distributions"
DRAWS = 1000  # This many draws stand for a distribution that has no quantiles.


class BanditSearchCV(BaseSearchCV):
    """`RandomizedSearchCV` with `Tuner` choosing the candidates. `budget` replaces `n_iter`.

    `method` is as for `tune`. Hyperband and halving set the estimator's parameter named by
    `resource`, up to `max_resource`. `batch` candidates are chosen at a time, and `n_jobs` shares
    out their fits without changing the result. With `reshuffle`, each batch gets new folds, so
    that the winner does not owe its place to one split.

    The default method repeats no candidate if every parameter is a list, or if the budget covers
    the space. `cv_results_` has a row for each trial, failed ones included. Ranks follow the mean
    scores, unless those are noisy or of different resources; then the tuner ranks them.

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

    def _run_search(
        self, evaluate_candidates: Callable[..., Any], *, callback_ctx: Any = None
    ) -> None:
        budget, size = checks.count("budget", self.budget), checks.count("batch", self.batch)
        seed: Any = self.random_state
        if seed is None or hasattr(seed, "randint"):  # None stands for NumPy's global state.
            seed = check_random_state(seed).randint(2**31, dtype=np.int64)
        rng = np.random.default_rng(seed)
        branches = _Branches(self.param_distributions, self.resource, rng)
        tuner = self._tuner(branches, budget, rng)

        fits: dict[int, Rows] = {}
        errors: list[ValueError] = []
        # scikit-learn has already read an iterable of folds, and uses them if it is given none.
        listed = isinstance(self.cv, Iterable) and not hasattr(self.cv, "split")
        results, same_folds = None, None if listed else _Folds(self)
        n_batches = None if self.resource else -(-budget // size)
        with self._task(callback_ctx, "search", n_batches) as search:
            while trials := tuner._ask_batch(size, budget):
                candidates = map(branches.params, trials)
                folds = _Folds(self, int(rng.integers(2**31))) if self.reshuffle else same_folds
                n_fits = None if search is None else len(trials) * self.n_splits_
                with self._task(search, "batch", n_fits, False) as batch:
                    context = {} if batch is None else {"callback_ctx": batch}
                    try:
                        results = evaluate_candidates(candidates, folds, **context)
                    except ValueError as error:
                        # scikit-learn gives up when all the fits of one call fail, but more follow.
                        if "fits failed" not in str(error) or self.error_score == "raise":
                            raise
                        errors.append(error)
                        for trial in trials:
                            tuner.tell(trial, error)
                        continue
                n = results["n_splits"]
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

    def _tuner(self, branches: _Branches, budget: int, rng: np.random.Generator) -> Tuner:
        limits = {name: getattr(self, name) for name in ("max_resource", "min_resource", "eta")}
        noisy: bool | None = checks.flag("reshuffle", self.reshuffle) or None
        if not noisy and (branches.all_lists or branches.size <= budget):
            noisy = False  # RandomizedSearchCV too samples a grid without replacement.
        tuner = Tuner(branches.space, "maximize", self.method, rng, noisy=noisy, **limits)
        if (self.resource is None) != (self.max_resource is None):
            raise ValueError("resource and max_resource go together, for Hyperband and halving")
        branches.restrict(tuner._space)
        return tuner

    @contextmanager
    def _task(
        self, parent: Any, name: str, n_subtasks: int | None, sequential: bool = True
    ) -> Iterator[Any]:
        """Tell scikit-learn's callbacks, such as its progress bar, of a part of the work."""
        if parent is None:  # scikit-learn has callbacks from 1.9 on.
            yield None
            return
        task = parent.subcontext(name, max_subtasks=n_subtasks, sequential_subtasks=sequential)
        yield task.call_on_fit_task_begin(estimator=self)
        task.call_on_fit_task_end(estimator=self)

    def _format_results(self, params: Any, n_splits: int, out: Rows, more: Any = None) -> Any:
        """Put the table off until the end: making it after every trial takes quadratic time."""
        return {"fits": out, "n_splits": n_splits}

    def _score(self, scores: Any) -> Any:
        if not isinstance(scores, dict):
            return scores
        if not isinstance(self.refit, str) or self.refit not in scores:
            raise ValueError(f"refit must name the metric to search on, one of {list(scores)}")
        return scores[self.refit]

    def _tabulate(self, tuner: Tuner, decode: Any, fits: dict[int, Rows]) -> Any:
        trials, rows = tuner.trials, next(iter(fits.values()))
        example, n_splits = rows[0], len(rows)
        blank: dict[str, Any] = dict.fromkeys(example, 0.0)
        for name in example.keys() & {"test_scores", "train_scores"}:
            many = isinstance(example[name], dict)
            blank[name] = (
                dict.fromkeys(example[name], self.error_score) if many else self.error_score
            )
        out = [row for t in trials for row in fits.get(t.number, [blank] * n_splits)]
        results = super()._format_results([decode(t) for t in trials], n_splits, out)
        succeeded = tuner._history.succeeded
        if len(succeeded) and (self.resource is not None or tuner._history.noisy()):
            # Sorted rows are compared column by column, and equal rows share a rank.
            keys = -np.column_stack(tuner._method.ranking_keys(succeeded))
            order = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
            metric = self.refit if isinstance(example["test_scores"], dict) else "score"
            ranks = results[f"rank_test_{metric}"]
            ranks[:] = len(succeeded) + 1
            ranks[succeeded] = rankdata(order, "min")
        return results


class _Folds:
    """One set of folds from a search's `cv`, which is shuffled anew if a `seed` is given.

    A splitter that shuffles gives new folds at each call, but candidates must share theirs.
    """

    def __init__(self, search: BanditSearchCV, seed: int | None = None) -> None:
        self.search, self.seed = search, seed
        self.folds: list[Any] = []

    def split(self, X: Any, y: Any = None, **params: Any) -> list[Any]:
        if not self.folds:
            given = self.search.cv
            cv = check_cv(given, y, classifier=is_classifier(self.search.estimator))
            if self.seed is not None:
                # TimeSeriesSplit has a random_state, but ignores it.
                if not hasattr(cv, "random_state") or isinstance(cv, TimeSeriesSplit):
                    shown = checks.show(given)
                    raise ValueError(f"reshuffle needs a cv that can shuffle, got {shown}")
                cv = copy.copy(cv)
                cv.shuffle, cv.random_state = True, self.seed
            self.folds = list(cv.split(X, y, **params))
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
            self.space |= {keys[name]: _values(values, rng) for name, values in branch.items()}
        self.all_lists = not any(is_distribution(x) for branch in dicts for x in branch.values())
        axes = Space(self.space).axes
        self.size = sum(math.prod(float(axes[k].size) for k in ks.values()) for ks in self.keys)

    def restrict(self, space: Space) -> None:
        """Have the space ignore the parameters of the dicts that a point does not choose."""
        if self.alone:
            return
        names, n = list(space.axes), len(self.keys)
        for i, keys in enumerate(self.keys):
            others = [space.axes[BRANCH].place(str(j)) for j in range(n) if j != i]
            space.conditions.append(Condition(0, others, [names.index(k) for k in keys.values()]))
        space.size = self.size

    def params(self, trial: Trial) -> dict[str, Any]:
        keys = self.keys[0 if self.alone else int(trial.params[BRANCH])]
        params = {name: trial.params[key] for name, key in keys.items()}
        return params if self.resource is None else params | {self.resource: trial.resource}


def _values(given: Any, rng: np.random.Generator) -> Any:
    """scikit-learn also takes a tuple of options, and any object with `rvs`."""
    if hasattr(given, "rvs") and not hasattr(given, "ppf"):
        state = np.random.RandomState(rng.integers(2**31))
        return [given.rvs(random_state=state) for _ in range(DRAWS)]
    return list(given) if isinstance(given, tuple) else given
