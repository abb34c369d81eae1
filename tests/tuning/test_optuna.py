import math
import multiprocessing
import os
import pickle
from importlib.util import find_spec

import numpy as np
import optuna
import pytest

from fastbandit.integrations.optuna import TopTwoSampler

if find_spec("optuna.testing.pytest_samplers"):  # Optuna 4.0 does not ship these tests.
    from optuna.testing import pytest_samplers

    class TestOptunasOwn(
        pytest_samplers.BasicSamplerTestCase,
        pytest_samplers.RelativeSamplerTestCase,
        pytest_samplers.SingleOnlySamplerTestCase,
    ):
        @pytest.fixture(params=["model", "dttts"])
        def sampler(self, request):
            return lambda: TopTwoSampler(0, method=request.param)


def loss(trial):
    rate = trial.suggest_float("rate", 1e-5, 1, log=True)
    units = trial.suggest_int("units", 1, 500, log=True)
    total = (math.log10(rate) + 3) ** 2 + math.log(units / 40) ** 2
    if trial.suggest_categorical("kind", ["plain", "fancy"]) == "plain":
        return total + 1
    return total + 4 * (trial.suggest_float("extra", 0, 1, step=0.05) - 0.8) ** 2


def search(sampler, n, objective=loss, **options):
    study = optuna.create_study(sampler=sampler, **options)
    study.optimize(objective, n_trials=n)
    return study


def test_it_beats_random_search_on_a_conditional_space():
    ours, blind = (
        np.mean([search(sampler(seed), 60).best_value for seed in range(8)])
        for sampler in (TopTwoSampler, optuna.samplers.RandomSampler)
    )
    assert ours < 0.4 * blind


def test_direction_and_seed():
    low = search(TopTwoSampler(1), 25)
    clone = pickle.loads(pickle.dumps(low.sampler))
    for sampler in (clone, low.sampler):  # The second has already served another study.
        high = search(sampler, 25, lambda trial: -loss(trial), direction="maximize")
        assert [t.params for t in high.trials] == [t.params for t in low.trials]


def test_it_resumes_from_sqlite(tmp_path):
    def objective(trial):
        return sum((trial.suggest_float(name, -5, 5) - 1) ** 2 for name in "xy")

    storage = optuna.storages.RDBStorage(f"sqlite:///{tmp_path}/study.db")
    search(TopTwoSampler(0), 12, objective, storage=storage, study_name="s")
    storage.engine.dispose()
    storage = optuna.storages.RDBStorage(f"sqlite:///{tmp_path}/study.db")
    study = search(
        TopTwoSampler(0), 8, objective, storage=storage, study_name="s", load_if_exists=True
    )
    trials = study.trials
    storage.engine.dispose()
    assert (
        min(trial.value for trial in trials[12:]) < 0.04
    )  # Eight blind draws manage it 1 time in 100.
    assert all(new.params != old.params for new in trials[12:] for old in trials[:12])


def test_running_trials_get_different_parameters():
    space = {"x": optuna.distributions.IntDistribution(0, 30)}
    study = search(
        TopTwoSampler(0, noisy=False), 10, lambda t: (t.suggest_int("x", 0, 30) - 9) ** 2
    )
    for _ in range(10):
        study.ask(space)
    assert len({trial.params["x"] for trial in study.trials}) == 20


def test_it_steers_clear_of_pruned_and_failed_trials():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        if x > 0.7:
            raise optuna.TrialPruned
        return math.nan if x < 0.3 else (x - 0.5) ** 2

    studies = [search(TopTwoSampler(seed), 30, objective) for seed in range(5)]
    finished = [trial.value is not None for study in studies for trial in study.trials[10:]]
    assert np.mean(finished) > 0.6  # That is four standard errors above a blind search's 0.4.


def test_threads_and_the_hyperband_pruner():
    def objective(trial):
        value = loss(trial)
        for step in range(1, 10):
            trial.report(value, step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return value

    study = optuna.create_study(
        sampler=TopTwoSampler(0), pruner=optuna.pruners.HyperbandPruner(1, 9)
    )
    study.optimize(objective, n_trials=60, n_jobs=3)
    assert {trial.state.name for trial in study.trials} == {"COMPLETE", "PRUNED"}


def test_the_recommendation_is_not_the_luckiest_trial():
    study, rng = optuna.create_study(sampler=TopTwoSampler(0, noisy=True)), np.random.default_rng(0)
    space = {"x": optuna.distributions.FloatDistribution(0, 1)}
    for x, value in [(x, x + 0.2 * rng.normal()) for x in np.linspace(0, 1, 60)] + [(0.8, -0.6)]:
        study.add_trial(optuna.create_trial(params={"x": x}, distributions=space, value=value))
    assert study.best_params["x"] == 0.8
    assert study.sampler.recommend(study).params["x"] < 0.2


def by_choice(trial):
    return trial.suggest_categorical("kind", ["plain", "fancy"]) == "fancy"


def by_two_choices(trial):
    return trial.suggest_int("layers", 1, 3) * trial.suggest_int("wide", 0, 1) >= 2


def by_nested_choices(trial):
    return by_choice(trial) and trial.suggest_categorical("inner", ["a", "b", "c"]) != "b"


@pytest.mark.parametrize("switch", [by_choice, by_two_choices, by_nested_choices])
def test_unused_parameters_do_not_pass_for_new_configurations(switch):
    def objective(trial):
        if not switch(trial):
            return 0.5 + 0.1 * trial.suggest_int("n", 0, 2)
        return sum((trial.suggest_float(name, -3, 3) - 1) ** 2 for name in "uvw")

    for seed in range(2):
        study = search(TopTwoSampler(seed), 60, objective)
        assert len({tuple(trial.params.items()) for trial in study.trials}) >= 50
        assert study.best_value < 0.5


def test_an_infeasible_trial_is_not_recommended():
    def objective(trial):
        excess = trial.suggest_float("x", 0, 1) - 0.5
        if hasattr(trial, "set_constraint"):
            trial.set_constraint("half", excess)
        else:  # This is where the samplers of Optuna 4 put the results of constraints_func.
            trial.storage.set_trial_system_attr(trial._trial_id, "constraints", [excess])
        return -trial.params["x"]

    study = search(TopTwoSampler(0), 25, objective)
    assert 0.4 < study.sampler.recommend(study).params["x"] <= 0.5


def test_values_out_of_range_are_not_taken_for_noise():
    study = optuna.create_study(sampler=TopTwoSampler(0))
    for x in (2, 3):
        study.enqueue_trial({"x": x})
    with pytest.warns(UserWarning, match="out of range"):
        study.optimize(lambda trial: abs(trial.suggest_float("x", 1e-3, 1, log=True) - 0.3), 25)
    assert len({trial.params["x"] for trial in study.trials}) == 24  # There is one repeat.


def range_by_branch(trial):
    kind = trial.suggest_categorical("kind", ["a", "b", "c"])
    low, high, best, cost = {"a": (0, 1, 0.3, 0.1), "b": (10, 20, 17, 0), "c": (0, 500, 90, 0.05)}[
        kind
    ]
    x = trial.suggest_float("x", low, high)
    return cost + ((x - best) / (high - low)) ** 2 + (trial.suggest_float("y", 0, 1) - 0.6) ** 2


def range_by_threshold(trial):
    a = trial.suggest_float("a", 0, 1)
    low = 0 if a < 0.5 else 5
    return (a - 0.7) ** 2 + (trial.suggest_float("b", low, low + 1) - low - 0.2) ** 2


def range_by_value(trial):
    a = trial.suggest_float("a", 0, 1)
    return (a - 0.3) ** 2 + (trial.suggest_float("b", 0, a) - 0.1) ** 2


def distance(trial, low, high):
    best = {"x": 0.3, "y": 0.8, "z": 0.55}
    return sum((trial.suggest_float(name, low, high) - best[name]) ** 2 for name in best)


def range_narrowed(trial):
    return distance(trial, -10, 10) if trial.number < 20 else distance(trial, 0, 1)


def range_widened(trial):
    return distance(trial, -1, 0.4) if trial.number < 20 else distance(trial, -2, 2)


def range_on_a_schedule(trial):
    return distance(trial, -3 * 0.95**trial.number, 1 + 0.95**trial.number)


def range_by_value_narrowed(trial):
    a = trial.suggest_float("a", 0, 5 if trial.number < 20 else 1)
    return (a - 0.3) ** 2 + (trial.suggest_float("b", 0, a) - 0.1) ** 2


@pytest.mark.parametrize(
    "objective",
    [
        range_by_branch,
        range_by_threshold,
        range_by_value,
        range_narrowed,
        range_widened,
        range_on_a_schedule,
        range_by_value_narrowed,
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning:optuna")  # The TPE of Optuna 4.0 warns.
def test_a_range_that_varies_is_searched_better_than_by_tpe(objective):
    ours, theirs = (
        np.median([search(sampler(seed=seed), 50, objective).best_value for seed in range(5)])
        for sampler in (TopTwoSampler, optuna.samplers.TPESampler)
    )
    assert ours < theirs / 10  # On smooth objectives, a working model wins by far more.


def test_whole_numbers_in_a_range_that_varies_are_not_tried_again():
    def objective(trial):
        a = trial.suggest_int("a", 0, 15)
        return (a - 9.1) ** 2 + (trial.suggest_int("b", 0, a) - 3.23) ** 2

    study = search(TopTwoSampler(0, noisy=False), 40, objective)
    assert len({tuple(trial.params.values()) for trial in study.trials}) == 40
    assert study.best_params == {"a": 9, "b": 3}


def test_a_repeat_is_exact_in_a_range_that_varies():
    for seed in range(5):
        study = search(TopTwoSampler(seed), 20, range_by_value)
        assert len({tuple(trial.params.values()) for trial in study.trials}) == 19


def test_a_trial_outside_todays_range_may_be_recommended():
    def objective(trial):
        return trial.suggest_float("x", 0 if trial.number < 10 else 5, 10)

    study = search(TopTwoSampler(0), 20, objective)
    assert study.sampler.recommend(study).number == study.best_trial.number < 10


def first_draws(sampler):
    return tuple(trial.value for trial in search(sampler, 3, range_by_value).trials)


def test_a_sampler_without_a_seed_never_repeats_itself():
    sampler = TopTwoSampler()
    saved = pickle.dumps(sampler)
    samplers = [sampler, sampler, pickle.loads(saved), pickle.loads(saved)]
    assert len(set(map(first_draws, samplers))) == 4


def test_reseeding_leaves_the_seed_behind():
    samplers = [TopTwoSampler(0) for _ in range(3)]
    for sampler in samplers[1:]:
        sampler.reseed_rng()
    assert len(set(map(first_draws, samplers))) == 3


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forks_differ_and_do_not_inherit_a_held_lock():
    context, sampler = multiprocessing.get_context("fork"), TopTwoSampler()
    queue = context.Queue()
    with sampler._locked():
        for _ in range(2):
            context.Process(target=lambda: queue.put(first_draws(sampler)), daemon=True).start()
    assert len({queue.get(timeout=60), queue.get(timeout=60), first_draws(sampler)}) == 3


def test_two_studies_may_take_turns_with_one_sampler():
    sampler = TopTwoSampler(0)
    studies = [optuna.create_study(sampler=sampler, direction=d) for d in ("minimize", "maximize")]
    for _ in range(15):
        trials = [study.ask() for study in studies]
        for trial in trials:
            trial.suggest_float("a", 0, 1)
        for study, trial in zip(studies, trials, strict=True):
            study.tell(trial, range_by_value(trial))
    alone = search(TopTwoSampler(0), 15, range_by_value)
    assert [trial.params for trial in studies[0].trials] == [t.params for t in alone.trials]


@pytest.mark.parametrize("marked_failed", [False, True])
def test_noise_is_probed_again_if_the_probes_worker_dies(marked_failed):
    study, rng, repeats = optuna.create_study(sampler=TopTwoSampler(0)), np.random.default_rng(0), 0
    for _ in range(20):
        trial = study.ask()
        x = trial.suggest_float("x", 0, 1)
        is_repeat = any(earlier.params["x"] == x for earlier in study.trials[:-1])
        repeats += is_repeat
        if not is_repeat or repeats > 1:
            study.tell(trial, x + rng.normal())
        elif marked_failed:
            study.tell(trial, state=optuna.trial.TrialState.FAIL)
    assert repeats > 1
