"""Tuning an SVM on wine and breast cancer, and an MLP on digits (needs scikit-learn)."""

import warnings
from typing import Any

import numpy as np

import fastbandit as fb
from fastbandit import plots
from fastbandit.experiments.results import standard_error
from fastbandit.extras import require
from fastbandit.reproduce import Options, Report

# Data, budget, Hyperband's largest resource in pulls, and runs.
TASKS = {
    "SVM, wine": ("wine", 24, 6, 20),
    "SVM, breast cancer": ("breast_cancer", 81, 9, 5),
    "MLP, digits": ("digits", 108, 12, 2),
}
METHODS = ("default", "random", "D-TTTS", "H-TTTS", "Hyperband")


class Task:
    """One pull is a freshly shuffled three-fold cross-validation."""

    def __init__(self, data: str, rows: int | None, seed: list[int]) -> None:
        from scipy import stats
        from sklearn import datasets, neural_network, svm

        X, y = getattr(datasets, f"load_{data}")(return_X_y=True)
        self.rng, self.errors = np.random.default_rng(seed), list[float]()
        kept = self.rng.permutation(len(y))[:rows]
        self.X, self.y = X[kept], y[kept]
        self.model = svm.SVC()
        self.space = {"C": stats.loguniform(1e-5, 1e5), "gamma": stats.loguniform(1e-5, 1e5)}
        if data == "digits":
            self.model = neural_network.MLPClassifier(
                solver="sgd", max_iter=10, random_state=self.rng.integers(2**31)
            )
            self.space = {
                "hidden_layer_sizes": stats.randint(5, 51),
                "alpha": stats.uniform(0, 0.9),
                "learning_rate_init": stats.loguniform(1e-5, 0.1),
            }

    def pull(self, params: dict[str, Any]) -> float:
        from sklearn import exceptions, model_selection, pipeline, preprocessing

        folds = model_selection.KFold(3, shuffle=True, random_state=self.rng.integers(2**31))
        model = pipeline.make_pipeline(
            preprocessing.StandardScaler(), self.model.set_params(**params)
        )
        with warnings.catch_warnings(action="ignore", category=exceptions.ConvergenceWarning):
            accuracy = float(
                model_selection.cross_val_score(model, self.X, self.y, cv=folds).mean()
            )
        self.errors.append(1 - accuracy)
        return accuracy


def search(method: str, title: str, quick: bool, seed: list[int]) -> Any:
    """The lowest error seen after each pull, and then the error of the answer on fresh folds."""
    data, budget, most, _ = TASKS[title]
    task, budget = Task(data, 60 if quick else None, seed), 3 if quick else budget
    if method in ("H-TTTS", "Hyperband"):
        agent = fb.HTTTS(budget, most) if method == "H-TTTS" else fb.Hyperband(most)
        agent.reset(task.rng)
        reservoir = fb.Tuner(task.space, method="random", seed=task.rng)
        arms = [reservoir.ask().params for _ in range(budget + 20)]
        while len(task.errors) < budget and not agent.done:
            arm = agent.select()
            agent.update(arm, task.pull(arms[arm]))
        best = arms[agent.recommend()]
    else:
        name: Any = {"default": "model", "D-TTTS": "dttts"}.get(method, method)
        options: Any = {"seed": task.rng, "noisy": True, "progress": False}
        best = fb.tune(task.pull, task.space, budget, method=name, **options).best_params
    lowest = np.minimum.accumulate(np.resize(task.errors, budget))
    return [*lowest, 1 - np.mean([task.pull(best) for _ in range(1 if quick else 5)])]


def run(options: Options) -> Report:
    import joblib

    require("sklearn", "sklearn")
    results, tables = {}, {}
    for title, (*_, runs) in TASKS.items():
        runs = 1 if options.quick else runs
        found = joblib.Parallel(1 if options.quick else options.n_jobs)(
            joblib.delayed(search)(method, title, options.quick, [options.seed, number])
            for number in range(runs)
            for method in METHODS
        )
        results[title] = errors = np.reshape(found, (runs, len(METHODS), -1))
        columns = {
            "method": METHODS,
            "lowest error seen": errors[..., -2].mean(axis=0),
            "error of the answer": errors[..., -1].mean(axis=0),
            "its standard error": standard_error(errors[..., -1]),
        }
        tables[title] = fb.Table(columns, [f"Runs: {runs}, of {errors.shape[2] - 1} pulls."])

    def draw(figure: Any) -> None:
        figure.set_size_inches(13, 4)
        for ax, (title, errors) in zip(figure.subplots(1, 3), results.items(), strict=True):
            plots.axes(ax, "pulls", "lowest error seen").set(title=title, yscale="log")
            for method, curve in zip(METHODS, errors[..., :-1].mean(axis=0), strict=True):
                ax.plot(np.arange(len(curve)) + 1, curve, label=method)
        figure.axes[0].legend(frameon=False)

    return Report(tables, draw)
