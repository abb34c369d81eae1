import importlib
import sys

import numpy as np
import pytest
from scipy import stats
from sklearn import datasets
from sklearn.base import clone
from sklearn.callback import FitCallback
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


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [
        BanditSearchCV(Ridge(), {"alpha": [0.1, 1.0]}, **SMALL),
        BanditSearchCV(LogisticRegression(), {"C": stats.loguniform(0.1, 1)}, **SMALL),
    ]
)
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
    twin = clone(search).fit(X, y, groups=groups)
    assert twin.cv_results_["params"] == search.cv_results_["params"]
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
    search = BanditSearchCV(Ridge(), {"alpha": [1]}, 4, cv=KFold(2, shuffle=True)).fit(X, y)
    assert len(set(search.cv_results_["split0_test_score"])) == 1
    with pytest.raises(ValueError, match="cv that can shuffle"):
        search.set_params(cv=TimeSeriesSplit(2), reshuffle=True).fit(X, y)


def test_a_list_of_spaces_is_not_searched_twice_over():
    spaces = [{"alpha": [1, 2]}, {"alpha": [3, 5, 8], "fit_intercept": [True, False]}, {}]
    search = BanditSearchCV(Ridge(alpha=13), spaces, 50, cv=2, random_state=0).fit(X, y)
    tried = [tuple(params.items()) for params in search.cv_results_["params"]]
    assert (len(set(tried)), len(tried)) == (9, 9 + 3)


def test_a_distribution_may_have_only_rvs():
    class Powers:
        def rvs(self, random_state):
            return 10.0 ** random_state.randint(-2, 3)

    search = BanditSearchCV(Ridge(), {"alpha": Powers()}, 6, cv=2, random_state=0).fit(X, y)
    tried = set(search.cv_results_["param_alpha"])
    assert len(tried) > 2
    assert tried <= {0.01, 0.1, 1, 10, 100}


def test_callbacks_hear_of_every_fit():
    class Listener(FitCallback):
        def setup(self, estimator, context):
            self.ended = []

        def teardown(self, estimator, context): ...
        def on_fit_task_begin(self, estimator, context): ...
        def on_fit_task_end(self, estimator, context):
            self.ended.append(context.task_name)

    listener, search = Listener(), BanditSearchCV(Ridge(), {"alpha": stats.uniform()}, 3, cv=2)
    search.set_callbacks(listener).fit(X, y)
    assert listener.ended.count("candidate-split-evaluation") == 3 * 2
