"""simulate, identify and compare, with built-in and users' own parts."""

import _thread
import random
import threading

import joblib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastbandit as fb
from tests.stats import assert_mean

MEANS = np.array([0.2, 0.5, 0.7])
COINS = fb.BernoulliBandit(MEANS)


def test_results_agree_with_the_trace():
    result = fb.simulate(fb.ThompsonSampling(3), COINS, 1234, runs=5, seed=0, trace=True)
    curve = np.cumsum(0.7 - MEANS[result.arms], axis=1)
    assert_allclose(result.curve, curve[:, result.times - 1])
    assert_allclose(result.regret, curve[:, -1])
    assert_allclose(result.reward, result.rewards.sum(axis=1))
    assert_array_equal(result.counts, [np.bincount(arms, minlength=3) for arms in result.arms])


@pytest.mark.parametrize("horizon", [1, 7, 200, 201, 10**5])
def test_the_curve_has_a_bounded_number_of_points(horizon):
    result = fb.simulate(fb.Uniform(3), COINS, horizon)
    assert result.curve.shape == (1, min(horizon, 200))
    assert result.times[-1] == horizon
    assert np.all(np.diff(result.times) > 0)
    assert result.arms is None


def test_a_run_depends_only_on_the_seed_and_its_number():
    few = fb.simulate(fb.ThompsonSampling(3, seed=1), COINS, 300, runs=3, seed=9)
    many = fb.simulate(fb.ThompsonSampling(3, seed=2), COINS, 300, runs=20, seed=9, n_jobs=-1)
    assert_array_equal(few.curve, many.curve[:3])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("backend", ["loky", "multiprocessing"])
def test_processes_give_what_threads_give(backend):
    arguments = fb.ThompsonSampling(3), COINS, 300, 10, 1
    with joblib.parallel_config(backend=backend):
        assert_array_equal(fb.simulate(*arguments, n_jobs=2).curve, fb.simulate(*arguments).curve)


def test_runs_start_from_the_agent_as_given():
    agent = fb.Greedy(3)
    agent.update_many([0, 1, 2] * 1000, [1, 0, 0] * 1000)
    assert_array_equal(fb.simulate(agent, COINS, 50, runs=3).counts, [[50, 0, 0]] * 3)


@pytest.mark.parametrize(("batch", "delay"), [(7, 0), (1, 5), (4, 10), (1000, 0), (3, 1000)])
def test_batches_and_delays_are_what_hands_would_do(batch, delay):
    agent, env = fb.ThompsonSampling(3, seed=2), fb.BernoulliBandit(MEANS, seed=2)
    result = fb.simulate(agent, env, 200, seed=2, batch=batch, delay=delay, trace=True)
    arms, rewards, told = [], [], 0
    for step in range(1, 201):
        arms.append(agent.select())
        rewards.append(env.pull(arms[-1]))
        if step % batch == 0 and step > delay:
            agent.update_many(arms[told : step - delay], rewards[told : step - delay])
            told = step - delay
    assert result.arms[0].tolist() == arms


def test_environments_have_their_laws():
    result = fb.simulate(fb.Uniform(3), COINS, 60_000, seed=0, trace=True)
    noisy = fb.simulate(
        fb.Uniform(3, fb.Gaussian()),
        fb.GaussianBandit(MEANS, [1, 2, 3]),
        60_000,
        seed=0,
        trace=True,
    )
    for arm, mean in enumerate(MEANS):
        assert_mean(result.rewards[result.arms == arm], mean)
        assert_mean(noisy.rewards[noisy.arms == arm], mean)
        assert_mean((noisy.rewards[noisy.arms == arm] - mean) ** 2, (arm + 1) ** 2)


def test_gradual_change():
    env = fb.ChangingBandit([[0, 4], [4, 0]], period=4, sigma=1, gradual=True)
    seen = []
    for _ in range(9):
        seen.append(env.means[0])
        env.pull(0)
    assert seen == [0, 1, 2, 3, 4, 3, 2, 1, 0]


class Dice:
    """A user's agent that chooses blindly, with a generator of its own."""

    arms = ("low", "middle", "high")

    def __init__(self, rng):
        self.rng, self.seen = rng, 0

    def select(self):
        return self.arms[int(3 * self.rng.random())]

    def update(self, arm, reward):
        assert arm in self.arms
        self.seen += 1

    def recommend(self):
        return "high"

    @property
    def done(self):
        return self.seen >= 17


class Coins:
    n_arms, means = 3, MEANS

    def reset(self, seed):
        self.rng = np.random.default_rng(seed)

    def pull(self, arm):
        return self.rng.random() < MEANS[arm]


@pytest.mark.parametrize("rng", [np.random.default_rng, np.random.RandomState, random.Random])
def test_a_users_agent_gets_a_fresh_stream_each_run(rng):
    agent = Dice(rng(0))
    one, two = (fb.simulate(agent, COINS, 60, 40, seed=1, n_jobs=n, trace=True) for n in (1, 2))
    assert_array_equal(one.arms, two.arms)
    assert len(np.unique(one.arms, axis=0)) == 40
    assert_mean(one.regret, 60 * (0.7 - MEANS.mean()))
    assert agent.seen == 0


def test_a_users_agent_can_stop():
    result = fb.identify(Dice(random.Random()), COINS, runs=3)
    assert result.samples.tolist() == [17] * 3
    assert result.correct.all()


def test_a_users_environment():
    ours, theirs = (fb.simulate(fb.UCB(3), env, 200, 150, seed=0) for env in (COINS, Coins()))
    assert_mean(theirs.regret - ours.regret, 0)
    blind = Coins()
    blind.means = None
    result = fb.simulate(fb.UCB(3), blind, 200, 150, seed=0)
    assert np.isnan(result.regret).all()
    assert_array_equal(result.reward, theirs.reward)


def test_without_means_no_answer_is_called_right_or_wrong():
    blind = Coins()
    blind.means = None
    result = fb.identify(fb.T3C(3), blind, seed=0)
    assert result.stopped.all()
    assert "correct" not in repr(result)
    with pytest.raises(ValueError, match="means"):
        _ = result.correct


def test_a_subclass_that_only_passes_calls_on_acts_as_its_base():
    class Logged(fb.EXP3):
        __slots__ = ("calls",)

        def select(self, *args, **kwargs):
            self.calls += 1
            return super().select(*args, **kwargs)

    agent = Logged(3, 0.5)
    agent.calls = 0
    ours, theirs = (fb.simulate(a, COINS, 400, 150, 0, delay=100) for a in (fb.EXP3(3, 0.5), agent))
    assert_mean(theirs.regret - ours.regret, 0)


def test_overrides_are_honoured():
    class Stubborn(fb.ThompsonSampling):
        def select(self, available=None):
            return super().select([0, 1])

    class Stingy(fb.BernoulliBandit):
        def pull(self, arm):
            return super().pull(arm) / 2

    result = fb.simulate(Stubborn(3), Stingy(MEANS), 100, runs=10, seed=0, trace=True)
    assert result.arms.max() == 1
    assert result.rewards.max() == 0.5
    assert len(np.unique(result.arms, axis=0)) == 10


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_users_error_comes_through(n_jobs):
    agent = Dice(random.Random())
    agent.seen = None
    with pytest.raises(TypeError, match="NoneType"):
        fb.simulate(agent, COINS, 10, runs=4, n_jobs=n_jobs)


@pytest.mark.parametrize(
    ("call", "match"),
    [
        (lambda: fb.simulate(fb.UCB(2), COINS, 10), "2 arms.*has 3"),
        (lambda: fb.simulate(fb.UCB(3), fb.GaussianBandit(MEANS), 100), r"Gaussian\(\)"),
        (lambda: fb.simulate(fb.UCB, COINS, 10), "an agent needs"),
        (lambda: fb.simulate(fb.UCB(3), MEANS, 10), "an environment needs"),
        (lambda: fb.simulate(fb.UCB(3), COINS, 0), "horizon"),
        (lambda: fb.simulate(fb.UCB(3), COINS, 10, runs=0), "runs"),
        (lambda: fb.simulate(fb.UCB(3), COINS, 10, n_jobs=0), "n_jobs"),
        (lambda: fb.simulate(fb.UCB(3), COINS, 10, delay=-1), "delay"),
        (lambda: fb.simulate(fb.UCB(3), COINS, 10**9, runs=10, trace=True), "limit"),
        (lambda: fb.identify(fb.UCB(3), COINS), "max_steps"),
        (lambda: fb.compare([fb.UCB(3)], COINS, 10), "dict"),
        (lambda: fb.BernoulliBandit([0.5, 1.5]), "row 1 of means"),
        (lambda: COINS.pull(3), "arm"),
    ],
)
def test_bad_studies_are_refused(call, match):
    with pytest.raises((ValueError, TypeError), match=match):
        call()


def test_identify_with_a_budget_says_that_it_did_not_stop():
    result = fb.identify(fb.Uniform(3), COINS, runs=200, seed=0, max_steps=30)
    assert not result.stopped.any()
    assert_allclose(result.simple_regret, 0.7 - MEANS[result.recommended])
    assert_array_equal(result.correct, result.recommended == 2)
    assert "200 reached max_steps" in repr(result)


def test_compare_pairs_its_runs():
    table = fb.compare({"a": fb.ThompsonSampling(3), "b": fb.ThompsonSampling(3)}, COINS, 100, 5)
    assert_array_equal(table.results["a"].curve, table.results["b"].curve)
    frame = pd.DataFrame(table)
    assert frame["agent"].tolist() == ["a", "b"]
    assert frame["regret"][0] == pytest.approx(table.results["a"].regret.mean())


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_ends_a_study_and_its_threads(n_jobs):
    before = set(threading.enumerate())
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        fb.simulate(fb.ThompsonSampling(3), COINS, 10**14, runs=4, n_jobs=n_jobs)
    for thread in set(threading.enumerate()) - before:
        thread.join(30)
        assert not thread.is_alive()


def test_progress_shows_only_when_wanted(capsys, monkeypatch):
    monkeypatch.setattr("fastbandit.experiments.progress.QUIET_SECONDS", 0)
    fb.simulate(fb.UCB(3), COINS, 10, runs=4)
    assert capsys.readouterr().err == ""
    fb.simulate(fb.UCB(3), COINS, 10, runs=4, progress=True)
    assert "4/4 runs" in capsys.readouterr().err


def test_users_text_stays_text():
    names = ["<script>x</script>", r"$\bad{$", "_hidden", "two\nlines"]
    table = fb.compare({name: fb.UCB(3) for name in names}, COINS, 50, runs=3, seed=0)
    assert "<script>" not in table._repr_html_()
    assert len(repr(table).splitlines()) == 6
    ax = table.plot()
    ax.figure.canvas.draw()
    assert len(ax.get_legend().get_texts()) == 4
    assert_allclose(ax.lines[0].get_ydata()[1:], table.results[names[0]].curve.mean(axis=0))
    plt.close("all")


def test_a_long_table_is_cut_and_offsets_stay_readable():
    text = repr(fb.Table({"x": 1e6 + np.arange(1000) / 1000}))
    assert len(text.splitlines()) == 42
    assert "1000000.001" in text


def test_an_agent_for_rows_is_told_that_a_context_is_not_rows():
    class Rows:
        def select(self, features):
            return 0

        def update(self, x, reward):
            pass

    with pytest.raises(ValueError, match="one context for all arms"):
        fb.simulate(Rows(), fb.ClassificationBandit(np.eye(2), [0, 1]), 2)
