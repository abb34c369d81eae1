"""The tuner through each of its interfaces, beside Optuna and scikit-learn."""

import copy
import functools
import pickle

import matplotlib.pyplot as plt
import numpy as np
import optuna
import pytest
from optuna.samplers import RandomSampler, TPESampler
from optuna.storages.journal import JournalFileBackend, JournalStorage
from scipy import optimize, stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from sklearn.linear_model import Ridge
from sklearn.model_selection import RandomizedSearchCV, cross_val_score

import fastbandit as fb
from bench.tuning_suite.contestants import optuna_distribution
from bench.width import Fewer
from bench.width.by_hand import replacing
from fastbandit.integrations.optuna import TopTwoSampler
from fastbandit.integrations.sklearn import BanditSearchCV

TITLE = "Tuning"
SIZES = {"50 trials, 4 parameters": (50, 4), "300, 12": (300, 12), "3,000, 60": (3000, 60)}
LAWS = [stats.uniform(-1, 2), stats.loguniform(1e-3, 1), stats.randint(0, 9), ["a", "b", "c"]]
sizes = pytest.mark.parametrize("size", SIZES)
pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")


def loss(params, resource=None):
    return sum((x != "b") if isinstance(x, str) else (x - 0.3) ** 2 for x in params.values())


@functools.cache
def past(size):
    """A space, the same for Optuna, and some random trials in it."""
    n, dim = SIZES[size]
    space = {f"x{j}": LAWS[j % 4] for j in range(dim)}
    laws = {name: optuna_distribution(law) for name, law in space.items()}
    trials = fb.tune(loss, space, n, "minimize", "random", 0).trials
    frozen = [
        optuna.create_trial(params=dict(t.params), distributions=laws, value=t.value)
        for t in trials
    ]
    return space, laws, trials, frozen


def step(tuner, n):
    for _ in range(n):
        trial = tuner.ask()
        tuner.tell(trial, loss(trial.params))


def step_study(study, laws, n):
    for _ in range(n):
        trial = study.ask(laws)
        study.tell(trial, loss(trial.params))


def tuner_with(size, method="model", **options):
    space, _, trials, _ = past(size)
    tuner = fb.Tuner(space, "minimize", method, 0, **options)
    for trial in trials:
        tuner.add(trial.params, trial.value)
    return tuner


def study_with(size, sampler, **options):
    study = optuna.create_study(sampler=sampler(seed=0), **options)
    study.add_trials(past(size)[3])
    return study


def stretch(size):
    """Trials to time: enough to hold a whole plan of the model's."""
    return 5 + SIZES[size][0] // 128


def trials_of(size, sampler, n, warm_up=1, **options):
    """A call that takes n more trials. It is timed just a few times, as the study grows."""
    study, laws = study_with(size, sampler, **options), past(size)[1]
    study.pruner.prune(study, optuna.create_trial(value=0, intermediate_values={0: 0}))
    step_study(study, laws, warm_up)  # the line above makes HyperbandPruner set up its brackets
    return lambda: step_study(study, laws, n), tuple


@sizes
@pytest.mark.parametrize(
    ("row", "options", "peer"),
    [
        ("default", {}, TPESampler),
        ("default, noisy", {"noisy": True}, TPESampler),
        ("D-TTTS", {"method": "dttts"}, TPESampler),
        ("random", {"method": "random"}, RandomSampler),
        ("Hyperband", {"method": "hyperband", "max_resource": 27}, RandomSampler),
    ],
)
def test_ask_and_tell(audit, size, row, options, peer):
    tuner, n = tuner_with(size, **options), stretch(size)
    step(tuner, 2)
    ours = step, lambda: (copy.copy(tuner), n)
    peers = {peer.__name__: Fewer(trials_of(size, peer, 1), 1)}
    audit(TITLE, f"ask and tell, {row}", size, ours, peers, n)


@sizes
def test_ask_with_trials_out(audit, size):
    tuner, study, laws = tuner_with(size), study_with(size, TPESampler), past(size)[1]
    for _ in range(SIZES[size][0] // 10):
        tuner.ask()
    n, peers = stretch(size), {"TPESampler": Fewer((lambda: study.ask(laws), tuple), 1)}
    ours = lambda twin: [twin.ask() for _ in range(n)], lambda: (copy.copy(tuner),)
    audit(TITLE, "ask, with a tenth still out", size, ours, peers, n)


@sizes
@pytest.mark.parametrize("pruner", [None, optuna.pruners.HyperbandPruner])
def test_sampler(audit, size, pruner):
    n, row = stretch(size), "TopTwoSampler" + (", HyperbandPruner" if pruner else "")
    ours = trials_of(size, TopTwoSampler, n, 8, pruner=pruner and pruner(1, 9))
    theirs = trials_of(size, TPESampler, 1, pruner=pruner and pruner(1, 9))
    audit(TITLE, row, size, ours, {"TPESampler": Fewer(theirs, 1)}, n)


@sizes
@pytest.mark.parametrize(("method", "peer"), [("model", TPESampler), ("random", RandomSampler)])
def test_tune(audit, size, method, peer):
    (space, laws, *_), n = past(size), SIZES[size][0]
    peers = {peer.__name__: lambda: step_study(optuna.create_study(sampler=peer()), laws, n)}
    if n > 1000:  # it would take minutes, and a trial halfway through costs the average
        study = optuna.create_study(sampler=peer())
        study.add_trials(past(size)[3][: n // 2])
        peers = {peer.__name__: Fewer(lambda: step_study(study, laws, 1), 1)}
    ours = functools.partial(fb.tune, loss, space, n, "minimize", method, 0)
    audit(TITLE, f"a trial of a whole tune, {method}", size, ours, peers, n)


@sizes
def test_checkpoint(audit, size, tmp_path):
    (space, laws, *_), n, path = past(size), SIZES[size][0], tmp_path / "search"
    journal = JournalStorage(JournalFileBackend(str(tmp_path / "journal")))
    study = optuna.create_study(storage=journal, sampler=RandomSampler())

    def ours():
        path.unlink(missing_ok=True)
        fb.tune(loss, space, n, method="random", checkpoint=path)

    peers = {"JournalStorage": Fewer(lambda: step_study(study, laws, 1), 1)}
    audit(TITLE, "a random trial, kept on disk", size, ours, peers, n)


def climb(objective, start, bounds):
    found = optimize.minimize(objective, start, jac=True, bounds=bounds, options={"maxfun": 10})
    return found.x, found.fun


def best_by_process(points, scores):
    """The highest posterior mean. As in ours, the scales get ten steps on at most 128 trials."""
    kernel = ConstantKernel() * Matern(np.ones(points.shape[1]), nu=2.5) + WhiteKernel()
    model = GaussianProcessRegressor(kernel, optimizer=climb, normalize_y=True)
    kernel = model.fit(points[:128], scores[:128]).kernel_
    model.set_params(kernel=kernel, optimizer=None)
    return model.fit(points, scores).predict(points).argmax()


@sizes
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_rest(audit, size, tmp_path):
    space, laws, *_ = past(size)
    tuner, study, path = tuner_with(size), study_with(size, TPESampler), tmp_path / "search"
    noisy, other = tuner_with(size, noisy=True), tmp_path / "study"

    def dump():
        with replacing(other) as file:
            pickle.dump(study, file)

    def plot(draw):
        return lambda: plt.close(draw().figure)

    rows = {
        "construct and ask": (
            lambda: fb.Tuner(space).ask(),
            lambda: optuna.create_study().ask(laws),
        ),
        "add all trials": (lambda: tuner_with(size), lambda: study_with(size, RandomSampler)),
        "best_params": (lambda: tuner.best_params, lambda: study.best_params),
        "summary": (tuner.summary, study.trials_dataframe),
        "save": (lambda: fb.save(tuner, path), dump),
        "load": (lambda: fb.load(path), lambda: pickle.loads(other.read_bytes())),
        "plot": (
            plot(tuner.plot),
            plot(lambda: optuna.visualization.matplotlib.plot_optimization_history(study)),
        ),
    }
    for row, (ours, theirs) in rows.items():
        audit(TITLE, row, size, ours, {"Optuna": theirs})
    ours = lambda twin: twin.best_params, lambda: (copy.copy(noisy),)
    peers = {"scikit-learn": lambda: best_by_process(tuner._history.points, tuner._history.scores)}
    audit(TITLE, "best_params, noisy", size, ours, peers)


@pytest.mark.parametrize("size", list(SIZES)[:2])
def test_search_cv(audit, size):
    """The cheapest of fits, so that the search's own cost shows."""
    rng, n = np.random.default_rng(0), SIZES[size][0]
    X, y = rng.normal(size=(100, 5)), rng.normal(size=100)
    space = {"alpha": LAWS[1], "tol": LAWS[1], "random_state": LAWS[2], "copy_X": [True]}
    ours = BanditSearchCV(Ridge(), space, n, cv=2)
    theirs = RandomizedSearchCV(Ridge(), space, n_iter=n, cv=2)
    peers = {"RandomizedSearchCV": lambda: theirs.fit(X, y)}
    audit(TITLE, "BanditSearchCV, a candidate of Ridge", size, lambda: ours.fit(X, y), peers, n)

    laws = {name: optuna_distribution(law) for name, law in space.items()}

    def guided():
        study = optuna.create_study(direction="maximize")
        for _ in range(n):
            trial = study.ask(laws)
            study.tell(trial, cross_val_score(Ridge(**trial.params), X, y, cv=2).mean())
        Ridge(**study.best_params).fit(X, y)

    row, peers = "the same, beside a guided search", {"TPESampler": guided}
    audit(TITLE, row, size, lambda: ours.fit(X, y), peers, n)
