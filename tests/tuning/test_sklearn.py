import importlib
import sys

import numpy as np
import pytest
from scipy import stats
from sklearn import datasets
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    RandomizedSearchCV,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastbandit.integrations.sklearn import BanditSearchCV

X, y = datasets.load_wine(return_X_y=True)
SVM = make_pipeline(StandardScaler(), SVC())
SPACE = {"svc__C": stats.loguniform(1e-2, 1e3), "svc__gamma": stats.loguniform(1e-4, 10)}
SMALL = {"budget": 2, "cv": 2, "error_score": "raise", "random_state": 0}


CHECKS = parametrize_with_checks(
    [
        BanditSearchCV(Ridge(), {"alpha": [0.1, 1.0]}, **SMALL),
        BanditSearchCV(LogisticRegression(), {"C": stats.loguniform(0.1, 1)}, **SMALL),
    ]
)


# scikit-learn 1.6 gives its checks as a generator, which pytest no longer takes.
@pytest.mark.parametrize(CHECKS.args[0], list(CHECKS.args[1]), **CHECKS.kwargs)
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_pipeline_with_groups_and_a_clone():
    groups, folds = np.arange(len(y)) % 6, GroupKFold(3)
    search = BanditSearchCV(SVM, SPACE, 14, cv=folds, random_state=0).fit(X, y, groups=groups)
    direct = cross_val_score(
        clone(SVM).set_params(**search.best_params_), X, y, groups=groups, cv=folds
    )
    assert search.best_score_ == direct.mean() == search.cv_results_["mean_test_score"].max() > 0.95
    assert search.score(X, y) == np.mean(search.predict(X) == y)
    again = clone(search).fit(X, y, groups=groups)
    assert again.cv_results_["params"] == search.cv_results_["params"]
    peer = RandomizedSearchCV(SVM, SPACE, n_iter=1, cv=3).fit(X, y)
    assert search.cv_results_.keys() == peer.cv_results_.keys()
    assert {len(column) for column in search.cv_results_.values()} == {14}


@pytest.mark.parametrize("batch", [1, 3])
def test_candidates_that_cannot_be_fitted_keep_their_rows(batch):
    search = BanditSearchCV(SVM, {"svc__C": [-2, -1, 1, 2]}, 4, batch=batch, cv=2, random_state=0)
    with pytest.warns((FitFailedWarning, UserWarning)) as caught:
        search.set_params(return_train_score=True).fit(X, y)
    assert any(warning.category is FitFailedWarning for warning in caught)
    results = search.cv_results_
    assert (np.isnan(results["mean_test_score"]) == (results["param_svc__C"] < 0)).all()
    assert len(results["params"]) == 4
    assert search.best_params_["svc__C"] > 0
    with pytest.raises(ValueError, match="'C' parameter"):
        BanditSearchCV(SVM, {"svc__C": [-1]}, 2, cv=2).fit(X, y)


def test_a_list_of_spaces_and_several_metrics():
    spaces = [{"svc__kernel": ["linear"], "svc__C": (1, 2)}, {"svc__gamma": stats.uniform(5, 1)}]
    options = {"scoring": ["accuracy", "f1_macro"], "cv": 2, "random_state": 0}
    search = BanditSearchCV(SVM, spaces, 8, refit="f1_macro", **options).fit(X, y)
    assert {len(params) for params in search.cv_results_["params"]} == {1, 2}
    assert search.best_params_["svc__kernel"] == "linear"
    with pytest.raises(ValueError, match="refit must name"):
        BanditSearchCV(SVM, spaces, 8, refit=False, **options).fit(X, y)


def test_halving_ranks_the_full_resource_first():
    tree, space = DecisionTreeClassifier(random_state=0), {"max_features": stats.uniform(0.1, 0.9)}
    search = BanditSearchCV(tree, space, 3, method="halving", resource="max_depth", max_resource=9)
    results = search.set_params(cv=2, random_state=0).fit(X, y).cv_results_
    depths = results["param_max_depth"][np.argsort(results["rank_test_score"])]
    assert depths.tolist() == [9] + [3] * 3 + [1] * 9
    assert search.best_estimator_.max_depth == 9


def test_reshuffling_gives_each_trial_new_folds():
    search = BanditSearchCV(Ridge(), {"alpha": [1]}, 5, cv=2, reshuffle=True, random_state=0)
    assert len(set(search.fit(X, y).cv_results_["split0_test_score"])) == 5


@pytest.mark.parametrize("extra", ["sklearn", "optuna"])
def test_a_missing_extra_is_named(extra, monkeypatch):
    monkeypatch.setitem(sys.modules, extra, None)
    monkeypatch.delitem(sys.modules, f"fastbandit.integrations.{extra}", raising=False)
    with pytest.raises(ImportError, match=rf"fastbandit\[{extra}\]"):
        importlib.import_module(f"fastbandit.integrations.{extra}")


def test_candidates_share_the_folds_of_a_splitter_that_shuffles():
    space = {"max_iter": [100, 200, 300, 400]}  # Ridge's direct solver ignores it.
    search = BanditSearchCV(Ridge(), space, 4, cv=KFold(2, shuffle=True)).fit(X, y)
    assert search.cv_results_["rank_test_score"].tolist() == [1] * 4
    with pytest.raises(ValueError, match="cv that can shuffle"):
        search.set_params(cv=TimeSeriesSplit(2), reshuffle=True).fit(X, y)


def test_a_list_of_spaces_is_not_searched_twice_over():
    spaces = [{"alpha": [1, 2]}, {"alpha": [3, 5, 8], "fit_intercept": [True, False]}, {}]
    search = BanditSearchCV(Ridge(alpha=13), spaces, 50, cv=2, random_state=0).fit(X, y)
    tried = [tuple(params.items()) for params in search.cv_results_["params"]]
    assert (len(set(tried)), len(tried)) == (9, 9)


def test_a_distribution_may_have_only_rvs():
    class Powers:
        def rvs(self, random_state):
            return 10.0 ** random_state.randint(-2, 3)

    search = BanditSearchCV(Ridge(), {"alpha": Powers()}, 6, cv=2, random_state=0).fit(X, y)
    tried = set(search.cv_results_["param_alpha"])
    assert len(tried) > 2
    assert tried <= {0.01, 0.1, 1, 10, 100}


def test_callbacks_hear_of_every_fit():
    class Listener(pytest.importorskip("sklearn.callback").FitCallback):
        def setup(self, estimator, context):
            self.ended = []

        def teardown(self, estimator, context): ...
        def on_fit_task_begin(self, estimator, context): ...
        def on_fit_task_end(self, estimator, context):
            self.ended.append(context.task_name)

    listener, search = Listener(), BanditSearchCV(Ridge(), {"alpha": stats.uniform()}, 3, cv=2)
    search.set_callbacks(listener).fit(X, y)
    assert listener.ended.count("candidate-split-evaluation") == 3 * 2


def test_without_a_random_state_it_follows_numpys_global_one(monkeypatch):
    def tried():
        search = BanditSearchCV(Ridge(), {"alpha": stats.uniform()}, 3, cv=2)
        return search.fit(X, y).cv_results_["params"]

    monkeypatch.setattr(np.random.mtrand, "_rand", state := np.random.RandomState(0))
    first, second = tried(), tried()
    state.seed(0)
    assert first == tried() != second


class Noisy(Ridge):
    def score(self, X, y):
        return np.random.default_rng().normal()


@pytest.mark.parametrize("estimator", [Ridge(), Noisy()], ids=["exact", "noisy"])
@pytest.mark.parametrize("options", [{}, {"batch": 5}, {"method": "random"}], ids=str)
@pytest.mark.parametrize(
    ("alphas", "budget"), [(range(1, 7), 11), (range(1, 7), 12), (stats.randint(1, 7), 12)]
)
def test_a_grid_is_sampled_without_replacement(estimator, options, alphas, budget):
    space = {"alpha": alphas, "fit_intercept": [True, False]}
    search = BanditSearchCV(estimator, space, budget, cv=2, random_state=0, **options).fit(X, y)
    assert len({tuple(params.items()) for params in search.cv_results_["params"]}) == budget


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("error_score", [np.nan, -1e9, 0])
@pytest.mark.parametrize("batch", [1, 6])
def test_ties_and_failures_rank_as_in_a_randomized_search(error_score, batch):
    space = {"alpha": [-1, 1, 1000], "max_iter": [100, 200]}
    options = {"cv": 2, "error_score": error_score, "refit": False, "random_state": 0}
    ours, theirs = (
        {
            (params["alpha"], params["max_iter"]): rank
            for params, rank in zip(results["params"], results["rank_test_score"], strict=True)
        }
        for search in (
            BanditSearchCV(Ridge(), space, 6, batch=batch, **options),
            RandomizedSearchCV(Ridge(), space, n_iter=6, **options),
        )
        for results in [search.fit(X, y).cv_results_]
    )
    assert ours == theirs
    assert sorted(ours.values()) == [1, 1, 3, 3, 5, 5]


def test_ties_at_one_resource_share_a_rank():
    limits = {"method": "halving", "resource": "max_iter", "max_resource": 3}
    search = BanditSearchCV(Ridge(), {"tol": stats.uniform()}, 2, cv=2, **limits).fit(X, y)
    assert search.cv_results_["rank_test_score"].tolist() == [2, 2, 2, 1]


def test_folds_may_come_from_a_generator():
    search = BanditSearchCV(Ridge(), {"alpha": [1, 2]}, 2, cv=KFold(3).split(X)).fit(X, y)
    assert search.best_score_ == cross_val_score(search.best_estimator_, X, y, cv=KFold(3)).mean()
