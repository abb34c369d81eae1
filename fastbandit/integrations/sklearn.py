"""The tuner as a scikit-learn search."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from fastbandit.extras import require
from fastbandit.tuning import Trial, Tuner
from fastbandit.tuning.tuner import MethodName
from fastbandit_core import checks

require("sklearn", "sklearn")

from sklearn.exceptions import FitFailedWarning  # noqa: E402
from sklearn.model_selection._search import BaseSearchCV  # noqa: E402
from sklearn.utils import get_tags  # noqa: E402

__all__ = ["BanditSearchCV"]

Rows = list[dict[str, Any]]  # scikit-learn's record of each fit of one candidate
BRANCH = "param_distributions"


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

    def _run_search(self, evaluate_candidates: Callable[..., dict[str, Any]]) -> None:
        budget, size = checks.count("budget", self.budget), checks.count("batch", self.batch)
        seed: Any = self.random_state
        rng = np.random.default_rng(seed.randint(2**31) if hasattr(seed, "randint") else seed)
        space, decode = _flatten(self.param_distributions, self.resource)
        limits: Any = {
            name: getattr(self, name) for name in ("max_resource", "min_resource", "eta")
        }
        noisy = checks.flag("reshuffle", self.reshuffle) or None
        tuner = Tuner(space, "maximize", self.method, rng, noisy=noisy, **limits)
        if (self.resource is None) != (self.max_resource is None):
            raise ValueError("resource and max_resource go together, for Hyperband and halving")

        fits: dict[int, Rows] = {}
        errors: list[ValueError] = []
        results = None
        while trials := tuner._ask_batch(size, budget):
            try:
                results = evaluate_candidates(map(decode, trials), self._folds(rng))
            except ValueError as error:
                # scikit-learn gives up when every fit of one call fails, but there are other calls.
                if "fits failed" not in str(error) or self.error_score == "raise":
                    raise
                errors.append(error)
                for trial in trials:
                    tuner.tell(trial, error)
                continue
            for i, trial in enumerate(trials, -len(trials)):
                fits[trial.number] = rows = results["fits"][i * self.n_splits_ :][: self.n_splits_]
                tuner.tell(trial, np.mean([self._score(row["test_scores"]) for row in rows]))
        if results is None:
            raise errors[0]
        if errors:
            failed = f"{len(tuner.trials) - len(fits)} candidates could not be fitted. The first:"
            warnings.warn(f"{failed}{errors[0]}", FitFailedWarning, stacklevel=2)
        # `fit` goes on to read the dict that the last call returned.
        results.clear()
        results.update(self._tabulate(tuner, decode, fits))

    def _format_results(self, params: Any, n_splits: int, out: Rows, more: Any = None) -> Any:
        """Put the table off until the end: making it after every trial takes quadratic time."""
        return {"fits": out}

    def _folds(self, rng: np.random.Generator) -> Any:
        if not self.reshuffle:
            return None
        folds = copy.copy(self._checked_cv_orig)
        if not hasattr(folds, "random_state"):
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


def _flatten(
    given: Any, resource: str | None
) -> tuple[dict[str, Any], Callable[[Trial], dict[str, Any]]]:
    """One space for a dict or a list of them, and the way from a trial to an estimator's params."""
    branches = list(given) if isinstance(given, list | tuple) else [given]
    if not branches or not all(isinstance(branch, Mapping) for branch in branches):
        raise TypeError(f"{BRANCH} must be a dict or a list of dicts, got {checks.show(given)}")
    if any(resource in branch for branch in branches):
        raise ValueError(f"{resource!r} is the resource, so it cannot be searched over too")
    alone = len(branches) == 1 and len(branches[0]) > 0
    keys = [{n: n if alone else f"{n} in dict {i}" for n in b} for i, b in enumerate(branches)]
    space: dict[str, Any] = {} if alone else {BRANCH: [str(i) for i in range(len(branches))]}
    for branch, names in zip(branches, keys, strict=True):
        for name, law in branch.items():
            space[names[name]] = list(law) if isinstance(law, tuple) else law

    def decode(trial: Trial) -> dict[str, Any]:
        names = keys[0 if alone else int(trial.params[BRANCH])]
        params = {name: trial.params[key] for name, key in names.items()}
        return params if resource is None else params | {resource: trial.resource}

    return space, decode
