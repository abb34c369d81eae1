"""tune: how well it searches, and what happens when things go wrong."""

import itertools
import math
import os
import random
import time
from collections import Counter

import joblib
import numpy as np
import pytest
from scipy import stats

import fastbandit as fb
from tests.stats import assert_mean
from tests.tuning.test_tuner import METHODS, SPACE, score


def tune(objective, budget, method="model", space=SPACE, **options):
    limit = {"max_resource": 9} if method in ("hyperband", "halving") else {}
    return fb.tune(objective, space, budget, method=method, **({"seed": 0} | limit | options))


@pytest.mark.parametrize(("noise", "ratio"), [(0, 0.05), (0.5, 0.5)])
def test_the_default_beats_random_search(noise, ratio):
    def shortfall(method, seed):
        rng = np.random.default_rng(seed)
        found = tune(lambda p: score(p) + noise * rng.normal(), 50, method, seed=seed)
        return -score(found.best_params)

    ours, blind = ([shortfall(m, seed) for seed in range(15)] for m in ("model", "random"))
    assert np.mean(ours) < ratio * np.mean(blind)


@pytest.mark.parametrize("change", [lambda x: x * 1e-200, lambda x: x * 1e300, lambda x: x + 1e9])
def test_scores_at_any_scale(change):
    assert score(tune(lambda params: change(score(params)), 45).best_params) > -0.05


def test_a_long_search_keeps_improving():
    best = {"a": 0.3, "b": -0.17, "c": 0.52, "d": 0.09}  # unequal, or corners would tie
    space = dict.fromkeys(best, stats.uniform(-1, 2))
    found = tune(lambda p: -sum((p[name] - best[name]) ** 2 for name in p), 400, space=space)
    assert found.best_value > -1e-4
    assert len({tuple(trial.params.values()) for trial in found.trials}) == 399


def test_a_deterministic_objective_is_not_repeated():
    space = {"x": stats.randint(0, 8), "y": list("abcde")}

    def objective(params):
        return math.sin(params["x"] + ord(params["y"]) ** 0.5)

    for options, repeats in [({}, 1), ({"noisy": False}, 0)]:
        found = tune(objective, 35, space=space, **options)
        assert len({tuple(t.params.values()) for t in found.trials}) == 35 - repeats
        assert found.best_value == max(trial.value for trial in found.trials)
    assert len(tune(objective, 1000, space=space).trials) == 40 + 3


def test_coin_flips_are_not_taken_for_deterministic():
    def run(seed):
        rng = np.random.default_rng(seed)
        found = tune(lambda p: rng.random() < p["p"], 80, space={"p": [0.3, 0.5, 0.9]}, seed=seed)
        return len(found.trials) == 80 and found.best_params["p"] == 0.9

    assert sum(map(run, range(20))) >= 18


def test_under_noise_one_lucky_result_does_not_win():
    tuner, rng = fb.Tuner({"x": stats.uniform()}, noisy=True, seed=0), np.random.default_rng(0)
    for x in np.linspace(0, 1, 60):
        tuner.add({"x": x}, x + 0.2 * rng.normal())
    tuner.add({"x": 0.2}, 1.6)
    assert tuner.best_params["x"] > 0.8


def test_dttts_takes_new_arms_as_the_agent_does():
    def opened(seed):
        space = {"mean": stats.beta(3, 1)}
        found = tune(lambda p: 1 - p["mean"], 30, "dttts", space, direction="minimize", seed=seed)
        return len({trial.params["mean"] for trial in found.trials})

    counts = fb.identify(fb.DTTTS(), fb.ReservoirBandit(3, 1), 5000, 0, max_steps=30).counts
    assert_mean([opened(seed) for seed in range(100)], (counts > 0).sum(axis=1).mean())


@pytest.mark.parametrize("method", METHODS)
def test_failures_are_recorded_and_never_win(method):
    def objective(params, resource=None):
        if params["depth"] == 3:
            raise KeyError("three")
        return {2: math.nan, 4: math.inf, 5: None}.get(params["depth"], score(params))

    found = tune(objective, 40, method)
    assert found.best_params["depth"] not in (2, 3, 4, 5)
    for trial in found.trials:
        assert (
            (trial.error is not None)
            == math.isnan(trial.value)
            == (2 <= trial.params["depth"] <= 5)
        )
    assert "KeyError: 'three'" in [trial.error for trial in found.trials]


@pytest.mark.parametrize("method", METHODS)
def test_if_all_fail_the_first_error_is_shown(method):
    calls = itertools.count()

    def broken(*arguments):
        raise OSError(f"call {next(calls)}")

    with pytest.raises(RuntimeError, match=r"(?s)OSError: call 0.*in broken"):
        tune(broken, 12, method)


def interrupted_at(call):
    calls = itertools.count()

    def objective(*arguments):
        if next(calls) == call:
            raise KeyboardInterrupt
        return score(*arguments)

    return objective


@pytest.mark.parametrize("method", METHODS)
def test_ctrl_c_keeps_what_finished_and_the_search_resumes(method, tmp_path):
    whole, path = tune(score, 20, method), tmp_path / "search"
    part = tune(interrupted_at(14), 20, method, checkpoint=path)
    assert (part.interrupted, part.trials) == (True, whole.trials[:14])
    assert "interrupted" in repr(part)
    for rest in (fb.tune(score, part.tuner, 20), tune(score, 20, method, checkpoint=path)):
        assert (rest.trials, rest.best_params) == (whole.trials, whole.best_params)
        assert not rest.interrupted
    with pytest.raises(KeyboardInterrupt):
        tune(interrupted_at(0), 20, method)


def test_a_search_carries_on_from_its_tuner_and_its_checkpoint_together(tmp_path):
    tuner = tune(interrupted_at(5), 9, checkpoint=tmp_path / "search").tuner
    fb.tune(score, tuner, 9, checkpoint=tmp_path / "search")
    assert tuner.trials == fb.load(tmp_path / "search").trials == tune(score, 9).trials


def test_another_searchs_checkpoint_is_refused_and_kept(tmp_path):
    path = tmp_path / "search"
    tune(score, 3, checkpoint=path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match="direction"):
        tune(score, 5, checkpoint=path, direction="minimize")
    with pytest.raises(ValueError, match="another space"):
        tune(score, 5, space=SPACE | {"depth": stats.randint(1, 20)}, checkpoint=path)
    assert path.read_bytes() == before


@pytest.mark.parametrize("method", METHODS)
def test_trials_of_uneven_length_on_four_workers_repeat(method):
    def slow(*arguments):
        time.sleep(random.SystemRandom().random() / 200)
        return score(*arguments)

    with joblib.parallel_config("threading"):
        first, second = (tune(slow, 22, method, n_jobs=4) for _ in range(2))
    assert (first.trials, first.best_params) == (second.trials, second.best_params)
    assert sum((trial.resource or 9) / 9 for trial in first.trials) <= 22


@pytest.mark.parametrize("backend", ["loky", "multiprocessing", "sequential"])
def test_every_back_end_gives_what_threads_do(backend):
    space = {"x": stats.uniform(-1, 2)}
    found = []
    for name, given, configured in [("threading", 2, 3), (backend, 2, 3), (backend, None, 2)]:
        with joblib.parallel_config(name, n_jobs=configured):
            found.append(tune(lambda p: math.log(p["x"]), 12, space=space, n_jobs=given))
    assert found[0].trials == found[1].trials == found[2].trials
    assert repr(found[0]) == repr(found[1])


def test_a_slow_search_shows_a_bar(capsys, monkeypatch):
    monkeypatch.setattr("fastbandit.experiments.progress.QUIET_SECONDS", 0)
    tune(score, 5, progress=True)
    assert "/5" in capsys.readouterr().err


def test_hyperband_runs_its_table():
    space = {"x": stats.uniform()}
    found = fb.tune(lambda p, r: p["x"], space, 24, method="hyperband", max_resource=81, seed=0)
    runs = itertools.groupby(found.trials, lambda trial: trial.resource)
    rungs = [[trial.params["x"] for trial in trials] for _, trials in runs]
    assert [len(rung) for rung in rungs] == [81, 27, 9, 3, 1, 34, 11, 3, 1, 15, 5, 1, 8, 2 + 5]
    for below, above in itertools.pairwise(rungs[:5]):
        assert above == sorted(below, reverse=True)[: len(above)]
    assert sum(trial.resource for trial in found.trials) == 1902


@pytest.mark.parametrize("method", ["hyperband", "halving"])
@pytest.mark.parametrize("budget", [1, 2, 4, 7])
def test_any_budget_reaches_the_full_resource(method, budget):
    found = tune(score, budget, method, max_resource=100, min_resource=2)
    resources = Counter(trial.resource for trial in found.trials)
    assert (budget - 1) * 100 < sum(resources.elements()) <= budget * 100
    assert min(resources) >= 2
    assert found.summary()["resource"][0] == 100


def test_while_a_rung_waits_the_next_bracket_opens():
    tuner = fb.Tuner(SPACE, method="hyperband", max_resource=9, seed=0)
    trials = [tuner.ask() for _ in range(10)]
    assert [trial.resource for trial in trials] == [1] * 9 + [3]
    for trial in trials[:9]:
        tuner.tell(trial, trial.number)
    assert tuner.ask().params == trials[8].params


@pytest.mark.parametrize("method", ["hyperband", "halving"])
@pytest.mark.parametrize("seed", range(5))
def test_a_score_at_a_low_resource_does_not_win(method, seed):
    scores = {("X", 1): 0.95, ("X", 3): 0.6, ("Y", 1): 0.9, ("Y", 3): 0.8}
    space = {"name": ["X", "Y"]}
    found = tune(lambda p, r: scores[p["name"], r], 4, method, space, max_resource=3, seed=seed)
    assert (found.best_params, found.best_value) == ({"name": "Y"}, 0.8)
    assert list(dict.fromkeys(found.summary()["value"]))[:3] == [0.8, 0.6, 0.95]


@pytest.mark.parametrize("scores", [np.ones(3), (1, 2), {"accuracy": 1}])
def test_an_objective_that_returns_several_numbers_costs_one_trial(scores):
    calls = []
    with pytest.raises(TypeError, match="must return one number"):
        tune(lambda params: calls.append(params) or scores, 20)
    assert len(calls) == 1
    results = itertools.chain([1.0], itertools.repeat(scores))
    assert tune(lambda _: next(results), 5).best_value == 1


def test_mistakes_in_resuming_are_named(tmp_path):
    tuner = tune(score, 8).tuner
    assert len(fb.tune(score, tuner, 8).trials) == 8
    with pytest.warns(UserWarning, match="for 5 more, give budget=13"):
        assert len(fb.tune(score, tuner, 5).trials) == 8
    with pytest.raises(TypeError, match="give load"):
        fb.tune(score, tmp_path / "search.fb", 5)


@pytest.mark.parametrize("backend", ["loky", "multiprocessing"])
def test_a_trial_that_kills_its_worker_loses_no_other(backend):
    def objective(params):
        return os._exit(1) if params["x"] == 2 else params["x"]

    tuner = fb.Tuner({"x": range(4)})
    for x in range(4):
        tuner.add({"x": x})
    with joblib.parallel_config(backend):
        found = fb.tune(objective, tuner, 4, n_jobs=2)
    np.testing.assert_array_equal([trial.value for trial in found.trials], [0, 1, math.nan, 3])
    assert "died" in found.trials[2].error


def test_faulty_code_is_reported_at_once_and_leaves_no_trace(tmp_path, caplog):
    heard, path = [], tmp_path / "search"

    def faulty(params):
        heard.append("KeyError: 'rat'" in caplog.text)
        return params["rat"]

    with pytest.raises(RuntimeError, match="all 20 trials failed"):
        tune(faulty, 500, checkpoint=path)
    assert heard == [False] + [True] * 19
    assert tune(score, 12, checkpoint=path).trials == tune(score, 12).trials


def test_a_space_where_most_trials_fail_gets_its_whole_budget(tmp_path):
    results = iter([math.nan] * 30 + [1.0])
    with pytest.raises(RuntimeError, match="remove it to start afresh"):
        tune(lambda _: next(results), 25, checkpoint=tmp_path / "search")
    assert tune(lambda _: next(results), 31, checkpoint=tmp_path / "search").best_value == 1


def test_a_checkpoint_drops_nothing_of_the_tuner_given(tmp_path):
    path, tuner = tmp_path / "search", fb.Tuner(SPACE, seed=0)
    trial = tuner.ask()
    fb.save(tuner, path)
    tuner.tell(trial, 5.0)
    assert fb.tune(score, tuner, 4, checkpoint=path).best_value == 5
    other = fb.Tuner(SPACE, seed=0)
    other.add({"rate": 0.01, "depth": 3, "kind": "a"}, 9.0)
    with pytest.raises(ValueError, match="other trials"):
        fb.tune(score, other, 8, checkpoint=path)
    with pytest.warns(UserWarning, match="another seed"):
        tune(score, 4, checkpoint=path, seed=1)


def test_a_large_search_saves_less_often_but_ends_saved(tmp_path, monkeypatch):
    monkeypatch.setattr("fastbandit.tuning.checkpoint.SMALL", 5 * len(SPACE))
    monkeypatch.setattr("fastbandit.tuning.checkpoint.WORK_PER_SAVE", 1e9)
    path, saved = tmp_path / "search", []

    def objective(params):
        saved.append(len(fb.load(path).trials))
        return score(params)

    assert tune(objective, 8, checkpoint=path).trials == fb.load(path).trials
    assert saved == [0, 1, 2, 3, 4, 5, 5, 5]


@pytest.mark.parametrize("distribution", [stats.norm(), stats.geom(0.1)])
def test_the_search_enters_a_tail_only_if_it_pays(distribution):
    def tried(objective):
        found = tune(objective, 30, space={"x": distribution, "y": stats.uniform()})
        return max(trial.params["x"] for trial in found.trials)

    assert tried(lambda p: -abs(p["x"] - distribution.ppf(0.7)) - p["y"]) < distribution.ppf(0.9999)
    assert tried(lambda p: p["x"] - p["y"]) > distribution.ppf(0.9999)


def test_every_value_of_a_frozen_table_is_tried():
    values = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]
    space = {"x": stats.rv_discrete(values=(values, [1 / 6] * 6))()}
    assert {t.params["x"] for t in tune(lambda p: p["x"], 20, space=space).trials} == set(values)


def test_a_repeat_has_the_very_same_parameters():
    tuner = fb.Tuner({"x": stats.loguniform(1e-5, 1)}, seed=0)
    tuner.add({"x": 1e-3}, 2.0)
    found = fb.tune(lambda p: 2.0 if p["x"] == 1e-3 else p["x"], tuner, 8)
    assert found.trials[-1].value == 2


@pytest.mark.parametrize("family", [stats.uniform, stats.loguniform, stats.norm])
def test_a_checkpoint_resumes_over_float32_arguments(family, tmp_path):
    space = {"x": family(np.float32(0.1), np.float32(0.7))}
    for budget in 3, 5:
        search = tune(lambda params: params["x"], budget, space=space, checkpoint=tmp_path / "run")
        assert len(search.trials) == budget


def test_a_budget_that_just_covers_the_space_does_so():
    for seed in range(5):
        found = tune(lambda p: p["x"], 12, space={"x": range(12)}, seed=seed)
        assert sorted(trial.params["x"] for trial in found.trials) == list(range(12))


def test_noise_is_found_although_the_first_repeat_is_lost():
    tuner, rng, lost = fb.Tuner({"x": stats.uniform()}, seed=0), np.random.default_rng(0), None
    for _ in range(20):
        trial = tuner.ask()
        if lost is None and trial.params in [earlier.params for earlier in tuner.trials[:-1]]:
            lost = trial
        else:
            tuner.tell(trial, rng.normal())
    assert lost is not None
    assert tuner._history.noisy()


def test_noise_is_found_in_coarse_scores_whose_first_repeats_agree():
    calls = Counter()

    def objective(params):
        calls[params["x"]] += 1
        return round(params["x"], 1) + 0.1 * (calls.total() - len(calls) > 2)

    assert tune(objective, 30, space={"x": stats.uniform()}).tuner._history.noisy()
