"""Ask and tell, under every method."""

import copy
import dataclasses
import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import fastbandit as fb
from fastbandit.tuning.space import SavedSpace
from tests.support import restored
from tests.test_every_agent import saved_and_loaded

SPACE = {
    "rate": stats.loguniform(1e-4, 1),
    "depth": stats.randint(1, 9),
    "kind": ["a", None, (1, 2)],
}
METHODS = ["model", "dttts", "random", "hyperband", "halving"]


def score(params, resource=None):
    misses = (math.log10(params["rate"]) + 2) ** 2, abs(params["depth"] - 3), params["kind"] != "a"
    return -sum(misses)


def new(method, seed=0, **options):
    limit = {"max_resource": 9} if method in ("hyperband", "halving") else {}
    return fb.Tuner(SPACE, method=method, seed=seed, **limit, **options)


def play(tuner, n, objective=score):
    for _ in range(n):
        trial = tuner.ask()
        tuner.tell(trial, objective(trial.params))
    return tuner


@pytest.fixture(params=METHODS)
def method(request):
    return request.param


@pytest.mark.parametrize("method", ["model", "dttts", "random", "hyperband"])
@pytest.mark.parametrize("seed", range(5))
def test_the_best_trial_heads_the_ranking_even_among_ties(method, seed):
    options = {"max_resource": 3} if method == "hyperband" else {}
    tuner = fb.Tuner({"x": list(range(9))}, method=method, seed=seed, **options)
    for _ in range(14):
        trial = tuner.ask()
        tuner.tell(trial, [0, 1, np.nan][trial.params["x"] % 3])
    assert tuner.best_params == tuner.trials[tuner._method.ranking()[0]].params


def test_a_seed_fixes_the_trials(method):
    trials = play(new(method), 25).trials
    assert trials == play(new(method, np.random.SeedSequence(0)), 25).trials
    assert [trial.number for trial in trials] == list(range(25))
    assert new(method, None).ask() != new(method, None).ask()
    used = play(new(method, 1), 20)
    used.reset(0)
    assert play(used, 25).trials == trials


def test_minimizing_mirrors_maximizing(method):
    low = play(new(method, direction="minimize"), 30, lambda params: -score(params))
    high = play(new(method), 30)
    assert (low.trials, low.best_params) == (high.trials, high.best_params)
    assert low.best_value == -high.best_value == -score(high.best_params)


@pytest.mark.parametrize("rounds", [0, 11, 140])
@pytest.mark.parametrize(
    "clone", [copy.copy, lambda tuner: pickle.loads(pickle.dumps(tuner)), saved_and_loaded]
)
def test_a_copy_continues_alike(method, clone, rounds):
    def started():
        tuner = play(new(method), rounds)
        tuner.tell(tuner.ask(), ValueError("no"))
        return tuner, tuner.ask()

    (tuner, waiting), (untouched, _) = started(), started()
    tuner.summary()
    clone = clone(tuner)
    for each in (tuner, clone, untouched):
        each.tell(waiting, 0.0)
        play(each, 12)
    assert clone.trials == tuner.trials == untouched.trials
    assert repr(clone.summary()) == repr(tuner.summary())


def test_save_points_to_pickle_for_objects(tmp_path):
    with pytest.raises(TypeError, match="pickle"):
        fb.save(fb.Tuner({"f": [abs, min]}), tmp_path / "tuner")


def test_threads_lose_nothing(method):
    tuner = new(method)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: play(tuner, 25), range(4)))
    assert [trial.number for trial in tuner.trials] == list(range(100))
    assert all(trial.value == score(trial.params) for trial in tuner.trials)


@settings(max_examples=25)
@given(
    st.sampled_from(METHODS),
    st.lists(st.tuples(st.integers(0, 3), st.floats()), min_size=15, max_size=35),
)
def test_any_values_in_any_order(method, steps):
    tuner, waiting = new(method), []
    for delay, value in steps:
        waiting.append(tuner.ask())
        if delay < len(waiting):
            tuner.tell(waiting.pop(delay), value)
    good = [t.params for t in tuner.trials if t.value is not None and t.error is None]
    if good:
        assert tuner.best_params in good
        assert math.isfinite(tuner.best_value)


def test_a_trial_cannot_be_changed():
    trial = new("model").ask()
    with pytest.raises(dataclasses.FrozenInstanceError):
        trial.number = 3
    with pytest.raises(TypeError, match="cannot be changed"):
        trial.params["depth"] = 3
    assert {trial: 1}[pickle.loads(pickle.dumps(trial))] == 1


def test_a_bad_tell_changes_nothing():
    tuner = play(new("model"), 1)
    trial, before = tuner.ask(), pickle.dumps(tuner)
    stranger = play(new("model", 1), 2).trials[1]
    for arguments, match in [
        ((0, 1), "already told"),
        ((2, 1), "did not come"),
        ((-1, 1), "at least 0"),
        ((stranger, 1), "did not come"),
        ((trial, "1"), "real number"),
        ((trial, None), "real number"),
    ]:
        with pytest.raises((TypeError, ValueError), match=match):
            tuner.tell(*arguments)
    assert pickle.dumps(tuner) == before


def test_results_from_elsewhere_can_be_added(method):
    tuner, known = new(method), {"rate": 0.01, "depth": 3, "kind": "a"}
    assert tuner.add(known, score(known)).params == known
    assert saved_and_loaded(play(tuner, 20)).best_params == known
    for params in (known | {"depth": 9}, known | {"kind": "b"}, known | {"other": 1}):
        with pytest.raises(ValueError, match=r"depth|kind|other"):
            tuner.add(params, 0)


def test_trials_out_together_are_apart():
    tuner = play(fb.Tuner({"x": stats.uniform()}, seed=0), 9, lambda p: np.sin(9 * p["x"]))
    assert np.diff(np.sort([tuner.ask().params["x"] for _ in range(4)])).min() > 1e-3


def test_the_table_and_the_plot():
    tuner = fb.Tuner({"value": ["<b>", "$x$"], "trial": stats.uniform()}, "minimize", seed=0)
    assert "none" in repr(tuner.summary())
    for value in (3, math.nan, 1, 2):
        tuner.tell(tuner.ask(), value)
    tuner.ask()
    frame = pd.DataFrame(tuner.summary())
    assert frame["trial"].tolist() == [2, 3, 0, 1, 4]
    assert list(frame) == ["trial", "value", "param_value", "param_trial", "error"]
    assert "<b>" not in tuner.summary()._repr_html_()
    assert tuner.plot().lines[-1].get_ydata().tolist() == [3, 3, 1, 1]


@pytest.mark.parametrize(
    ("options", "match"),
    [
        ({"direction": "max"}, "direction"),
        ({"method": "tpe"}, "method"),
        ({"method": "halving"}, "max_resource"),
        ({"max_resource": 9}, "hyperband"),
        ({"method": "halving", "max_resource": 9, "eta": 1}, "eta"),
    ],
)
def test_bad_settings_are_named(options, match):
    with pytest.raises(ValueError, match=match):
        fb.Tuner(SPACE, **options)


@pytest.mark.parametrize(
    ("method", "path", "value"),
    [
        ("model", ("data", "points", 0), 1.5),
        ("model", ("data", "model.log_scales", 0), math.nan),
        ("model", ("data", "model.queue"), np.zeros((1, 2))),
        ("model", ("attributes", "_history"), None),
        ("hyperband", ("data", "resources", 0), 10**12),
        ("hyperband", ("data", "brackets", 0), (0, 10**12, 9, 0)),
        ("hyperband", ("data", "brackets", 0), (0, 2, 10**12, 0)),
        ("hyperband", ("data", "brackets", 0), (5, 2, 9, 0)),
    ],
)
def test_a_damaged_state_is_refused(method, path, value):
    place = saved = play(new(method), 14).__getstate__()
    for key in path[:-1]:
        place = place[key]
    place[path[-1]] = value
    with pytest.raises(ValueError, match=r"must be|not fit"):
        fb.Tuner.__new__(fb.Tuner).__setstate__(saved)


class Noted(fb.Tuner):
    def __init__(self, set_up):
        self._note = "kept"
        if set_up:
            super().__init__(SPACE)


def test_subclasses():
    assert pickle.loads(pickle.dumps(Noted(True)))._note == "kept"
    for call in (repr, Noted.ask, Noted.summary, Noted.reset, lambda tuner: tuner.add({})):
        with pytest.raises(RuntimeError, match="not set up"):
            call(Noted(False))


@pytest.mark.parametrize("direction", ["maximize", "minimize"])
def test_running_and_failed_trials_stay_so_in_either_format(direction):
    tuner = fb.Tuner({"x": stats.uniform()}, direction, seed=0)
    for x, value in [(0.1, 2.5), (0.2, None), (0.3, KeyError("k"))]:
        tuner.add({"x": x}, value)
    rows = [(dict(t.params), None, (), t.value, t.error) for t in tuner.trials]
    saved = tuner.__getstate__()
    first_version = {
        "format": 1,
        "space": saved["settings"]["space"],
        "settings": {"direction": direction, "method": "model", "noisy": None},
        "key": [1, 2, 3, 4],
        "points": saved["data"]["points"],
        "trials": rows,
        "memory": {},
        "attributes": {},
    }
    for state in saved, first_version:
        assert repr(restored(fb.Tuner, state).trials) == repr(tuner.trials)


def test_repeats_of_either_sign_average_near_the_largest_float():
    tuner = fb.Tuner({"x": [0, 1]}, method="random")
    for x, value in [(0, -1.5e308)] * 3 + [(0, 1.5e308), (1, -1e308)]:
        tuner.add({"x": x}, value)
    assert (tuner.best_params, tuner.best_value) == ({"x": 0}, pytest.approx(-0.75e308))


def test_distributions_come_back_whole(tmp_path):
    distribution = stats.uniform(2, 3)
    space = {
        "shifted": stats.uniform(loc=-1, scale=4),
        "log": stats.loguniform(a=1e-3, b=1),
        "shifted log": stats.loguniform(1, 9, loc=2),
        "count": stats.randint(1, 9, 5),
        "tailed": stats.norm(1, 2),
        "option": [distribution],
    }
    tuner = fb.Tuner(SavedSpace(space), seed=0)  # A new space may not have it as an option.
    tuner.prior = distribution
    fb.save(tuner, tmp_path / "tuner")
    clones, expected = [fb.load(tmp_path / "tuner"), pickle.loads(pickle.dumps(tuner))], tuner.ask()
    for clone in clones:
        params = dict(clone.ask().params)
        for found in clone.prior, params["option"]:
            assert (type(found), found.mean()) == (type(distribution), 3.5)
        assert params | {"option": distribution} == expected.params
        for name in list(space)[:-1]:
            assert clone._space.given[name].ppf(0.3) == space[name].ppf(0.3)


def test_a_family_made_with_other_ends_is_not_taken_for_scipys(tmp_path):
    half = type(stats.uniform)(a=0, b=0.5, name="uniform")
    tuner = fb.Tuner({"x": half(1, 2)}, seed=0)
    assert pickle.loads(pickle.dumps(tuner)).ask().params == tuner.ask().params
    with pytest.raises(TypeError, match="use pickle"):
        fb.save(tuner, tmp_path / "tuner")


def test_a_trial_lost_with_a_save_is_handed_out_again(method):
    tuner = play(new(method), 3)
    lost = tuner.ask()
    tuner = play(saved_and_loaded(tuner), 40)
    assert [trial.number for trial in tuner.trials if trial.value is not None] == list(range(43))
    tuner.tell(lost, 1e6)  # Its first worker was only slow, and comes too late.
    assert tuner.trials[lost.number].value == score(lost.params)
    if method in ("hyperband", "halving"):
        winner = max(tuner.trials[:9], key=lambda trial: trial.value)
        assert [t.resource for t in tuner.trials if t.params == winner.params] == [1, 3, 9]


def test_a_lost_trial_comes_back_though_the_tuner_is_loaded_for_each_request(method):
    tuner = play(new(method), 3)
    lost = tuner.ask()
    for _ in range(25):
        tuner = pickle.loads(pickle.dumps(play(tuner, 1)))
    assert tuner.trials[lost.number].value == score(lost.params)
    tuner.tell(lost, 1e6)
    assert tuner.trials[lost.number].value == score(lost.params)
    with pytest.raises(ValueError, match="already told"):
        tuner.tell(lost.number + 1, 0)


def test_loading_for_each_request_gives_new_trials(method):
    tuner, numbers = new(method), []
    for _ in range(20):
        tuner = saved_and_loaded(tuner)
        numbers.append(tuner.ask().number)
    assert numbers == list(range(20))
