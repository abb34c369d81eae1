"""Real models, cross-validated once on a grid. Between grid points the score is interpolated."""

import itertools
import warnings

import numpy as np
from scipy import stats
from scipy.interpolate import RegularGridInterpolator
from sklearn import datasets, model_selection
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

ROWS = 600  # at most, of any data set


def log(low, high, points):
    return stats.loguniform(low, high), np.geomspace(low, high, points).tolist(), np.log


def real(low, high, points):
    return stats.uniform(low, high - low), np.linspace(low, high, points).tolist(), float


def whole(*grid):
    return stats.randint(grid[0], grid[-1] + 1), list(grid), float


def choice(*options):
    return list(options), list(options), options.index


class Tabulated:
    """Mean score over three folds: accuracy, or R squared floored at zero."""

    def __init__(self, data, model, **axes):
        self.data, self.model, self.axes = data, model, axes
        self.space = {name: axis[0] for name, axis in axes.items()}

    def tabulate(self):
        X, y = getattr(datasets, f"load_{self.data}")(return_X_y=True)
        X, y = X[:ROWS], (y[:ROWS] if y.dtype.kind == "i" else stats.zscore(y))
        folds = []
        for train, test in model_selection.KFold(3, shuffle=True, random_state=0).split(X):
            scale = StandardScaler().fit(X[train]).transform
            folds.append((scale(X[train]), y[train], scale(X[test]), y[test]))
        grids, scores = [axis[1] for axis in self.axes.values()], []
        with warnings.catch_warnings(action="ignore"):
            for values in itertools.product(*grids):
                model = self.model(**dict(zip(self.axes, values, strict=True)))
                scores.append(np.mean([model.fit(*f[:2]).score(*f[2:]) for f in folds]))
        return np.maximum(scores, 0).reshape([len(grid) for grid in grids])

    def shortfall(self, table):
        knots = [[scale(value) for value in grid] for _, grid, scale in self.axes.values()]
        interpolate = RegularGridInterpolator(knots, table.max() - table, "linear", False, None)
        return lambda params: interpolate([a[2](params[n]) for n, a in self.axes.items()]).item()


def neighbours(components, whiten, **params):
    reduce = PCA(components, whiten=whiten, svd_solver="covariance_eigh")
    return make_pipeline(reduce, KNeighborsClassifier(algorithm="brute", **params))


SVM_WINE = Tabulated("wine", SVC, C=log(1e-5, 1e5, 21), gamma=log(1e-5, 1e5, 21))
SVM_DIGITS = Tabulated("digits", SVC, C=log(1e-5, 1e5, 14), gamma=log(1e-5, 1e5, 16))
TREE_CANCER = Tabulated(
    "breast_cancer",
    lambda **params: DecisionTreeClassifier(random_state=0, **params),
    max_depth=whole(1, 2, 4, 7, 12),
    min_samples_leaf=whole(1, 4, 10, 25, 60),
    max_features=real(0.05, 1, 4),
    criterion=choice("gini", "entropy"),
    splitter=choice("best", "random"),
)
MLP_DIGITS = Tabulated(
    "digits",
    lambda units, **params: MLPClassifier(units, max_iter=12, random_state=0, **params),
    units=whole(5, 12, 28, 64),
    alpha=log(1e-4, 10, 5),
    learning_rate_init=log(1e-4, 1, 7),
    activation=choice("relu", "tanh", "logistic"),
)
SVM_CANCER = Tabulated(
    "breast_cancer",
    SVC,
    C=log(1e-4, 1e3, 12),
    gamma=log(1e-5, 1e2, 12),
    kernel=choice("rbf", "sigmoid"),
)
KNN_DIGITS = Tabulated(
    "digits",
    neighbours,
    components=whole(2, 5, 10, 18, 30, 50),
    whiten=choice(False, True),
    n_neighbors=whole(1, 3, 8, 20, 50),
    weights=choice("uniform", "distance"),
    metric=choice("euclidean", "manhattan", "cosine"),
)
BOOSTING_DIABETES = Tabulated(
    "diabetes",
    lambda **params: GradientBoostingRegressor(n_estimators=30, random_state=0, **params),
    learning_rate=log(0.01, 1, 6),
    max_depth=whole(1, 3, 8),
    min_samples_leaf=whole(1, 10, 30, 60),
    subsample=real(0.3, 1, 2),
    max_features=real(0.1, 1, 3),
)
RIDGE_DIABETES = Tabulated(
    "diabetes",
    KernelRidge,
    alpha=log(1e-5, 1e3, 13),
    gamma=log(1e-4, 10, 11),
    kernel=choice("rbf", "laplacian", "polynomial"),
)
