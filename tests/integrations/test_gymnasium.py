from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastbandit as fb
from tests.stats import assert_mean

gymnasium = pytest.importorskip("gymnasium")

from gymnasium.utils.env_checker import check_env  # noqa: E402

from fastbandit.integrations.gymnasium import FromGymnasium, ToGymnasium  # noqa: E402

X = np.random.default_rng(0).normal(size=(200, 3))


@pytest.mark.parametrize(
    "env",
    [
        fb.BernoulliBandit([0.2, 0.7]),
        fb.GaussianBandit([0, 1, 2]),
        fb.ChangingBandit([[0, 1], [1, 0]], 3),
        fb.LinearBandit(X[:5], [1, 0, -1]),
        fb.LinearBandit.random(4, 6),
        fb.QuadraticBandit(3, 4),
        fb.ClassificationBandit(X, X[:, 0] > 0),
    ],
    ids=lambda env: type(env).__name__,
)
def test_ours_pass_gymnasiums_checks(env):
    check_env(ToGymnasium(env), skip_render_check=True)
    wrapped = ToGymnasium(env)
    for action in [0, 1] * 4:
        means = wrapped.bandit.means
        assert wrapped.step(action)[4] == {"regret": means.max() - means[action]}


def test_regret_follows_means_that_a_user_defines():
    class Known(fb.BernoulliBandit):
        means = (3, 7)

    assert ToGymnasium(Known([0, 1])).step(0)[4] == {"regret": 4}


@pytest.mark.parametrize(
    "means", [[-3, -1], np.arange(40, dtype="f")[::-2], [0, np.nan], [-np.inf, 2], [1, np.inf]]
)
def test_regret_from_any_kind_of_means(means):
    env = ToGymnasium(SimpleNamespace(n_arms=len(means), pull=float, means=means))
    assert_array_equal(env.step(0)[4]["regret"], np.max(means) - means[0])
    for action in (len(means), -1):
        with pytest.raises(ValueError, match="action"):
            env.step(action)


@pytest.mark.parametrize("means", [np.empty(0), ["1", "2"], [None, 1], np.array([1j, 2])])
def test_means_that_are_not_real_numbers_give_no_regret(means):
    with pytest.raises((TypeError, ValueError)):
        ToGymnasium(SimpleNamespace(n_arms=2, pull=float, means=means)).step(0)


def test_an_episode_ends_at_the_horizon():
    env = ToGymnasium(fb.BernoulliBandit([0.25, 1]), horizon=3)
    env.reset(seed=0)
    steps = [env.step(action) for action in (0, np.int64(1), 0)]
    assert [truncated for *_, truncated, _ in steps] == [False, False, True]
    assert [info["regret"] for *_, info in steps] == [0.75, 0, 0.75]


def test_a_users_environment_needs_no_reset():
    env = ToGymnasium(SimpleNamespace(n_arms=2, pull=float))
    env.reset(seed=0)
    assert env.step(1) == (0, 1.0, False, False, {})


def test_there_and_back_keeps_the_distribution_of_rewards():
    env = FromGymnasium(ToGymnasium(fb.BernoulliBandit([0.2, 0.7]), horizon=7))
    one, two = (fb.simulate(fb.Uniform(2), env, 100, 30, seed=0, n_jobs=n) for n in (1, 2))
    assert_array_equal(one.reward, two.reward)
    assert_mean(one.reward, 45)


def test_observations_are_contexts():
    env = FromGymnasium(ToGymnasium(fb.ClassificationBandit(X, X[:, 0] > 0), horizon=200))
    assert fb.simulate(fb.PerArm(fb.LogisticTS(3), 2), env, 600, seed=0).reward[0] > 480


def test_one_of_gymnasiums_own():
    agent = fb.ThompsonSampling(2, fb.Gaussian(1))
    assert fb.simulate(agent, FromGymnasium(gymnasium.make("CartPole-v1")), 200).reward[0] == 200
    with pytest.raises(TypeError, match="Discrete"):
        FromGymnasium(gymnasium.make("Pendulum-v1"))


class Rotating:
    """Each pull moves the means on in place. Like the features, they come only with a reset."""

    n_arms = 3

    def __init__(self, container):
        self.container = container

    def reset(self, seed):
        self.means, self.features = self.container([0.0, 1.0, 5.0]), np.ones(2)

    def pull(self, arm):
        reward = self.means[arm]
        self.means[:] = np.roll(self.means, 1)
        return reward


class FirstArm:
    def select(self):
        return 0

    def update(self, arm, reward): ...


@pytest.mark.parametrize("container", [list, np.array])
def test_means_that_change_in_place_give_the_regret_that_simulate_does(container):
    env = ToGymnasium(Rotating(container))
    assert env.reset(seed=0)[0] in env.observation_space
    regrets = [env.step(np.array(0))[4]["regret"] for _ in range(4)]
    assert regrets == [5, 0, 4, 5]
    assert fb.simulate(FirstArm(), Rotating(container), 4).regret[0] == sum(regrets)


class Opaque(gymnasium.Space):
    def sample(self):
        return object()


class Observing(gymnasium.Env):
    action_space = gymnasium.spaces.Discrete(2, start=5)

    def __init__(self, space):
        self.observation_space = space

    def reset(self, *, seed=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), action - 5, False, False, {}


BOX = gymnasium.spaces.Box(0, 1, (2,))


@pytest.mark.parametrize(
    "space",
    [
        gymnasium.spaces.Sequence(BOX),
        gymnasium.spaces.Sequence(BOX, stack=True),
        gymnasium.spaces.Graph(BOX, None),
        gymnasium.spaces.Dict({"a": BOX, "b": gymnasium.spaces.Sequence(BOX)}),
        gymnasium.spaces.Tuple([BOX, Opaque()]),
        Opaque(),
    ],
    ids=lambda space: type(space).__name__,
)
def test_observations_of_no_fixed_length_suit_agents_without_a_context(space):
    env = FromGymnasium(Observing(space))
    assert fb.simulate(fb.ThompsonSampling(2), env, 100, seed=0).reward[0] > 90
    with pytest.raises(ValueError, match=r"features|context"):
        fb.simulate(fb.PerArm(fb.LinearTS(2), 2), env, 100)
