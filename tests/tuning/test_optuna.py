import math
import pickle

import numpy as np
import optuna
import pytest
from optuna.testing import pytest_samplers

from fastbandit.integrations.optuna import TopTwoSampler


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
    twin = pickle.loads(pickle.dumps(low.sampler))
    for sampler in (twin, low.sampler):  # the second has already served another study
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
    assert min(trial.value for trial in trials[12:]) < 0.04  # for eight blind draws, 1 in 100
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
    assert np.mean(finished) > 0.6  # four standard errors above a blind search's 0.4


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
        trial.set_constraint("half", trial.suggest_float("x", 0, 1) - 0.5)
        return -trial.params["x"]

    study = search(TopTwoSampler(0), 25, objective)
    assert 0.4 < study.sampler.recommend(study).params["x"] <= 0.5


def test_values_out_of_range_are_not_taken_for_noise():
    study = optuna.create_study(sampler=TopTwoSampler(0))
    for x in (2, 3):
        study.enqueue_trial({"x": x})
    with pytest.warns(UserWarning, match="out of range"):
        study.optimize(lambda trial: abs(trial.suggest_float("x", 1e-3, 1, log=True) - 0.3), 25)
    assert len({trial.params["x"] for trial in study.trials}) == 24  # one repeat, which agrees
