import numpy as np
import pytest

import fastbandit as fb


class Corridor:
    """Ends after `length` steps, and writes each observation over the last."""

    def __init__(self, length):
        self.length, self.place, self.seeds = length, np.zeros(1), []

    def reset(self, *, seed=None):
        self.seeds.append(seed)
        self.place[0] = 0
        return self.place, {}

    def step(self, action):
        self.place += 1
        return self.place, np.float32(2), self.place[0] == self.length, False, {}


class Recorder(list):
    def new_episode(self):
        self.append("new")

    def select(self, observation):
        return 0

    def update(self, seen, action, reward, then, terminated, truncated):
        self.append((seen[0], then[0], terminated, truncated))


def test_the_agent_hears_every_step():
    agent, env = Recorder(), Corridor(2)
    result = fb.play_episodes(agent, env, 2, seed=1)
    assert agent == ["new", (0, 1, False, False), (1, 2, True, False)] * 2
    assert (result.returns.tolist(), result.lengths.tolist()) == ([4, 4], [2, 2])
    assert isinstance(env.seeds[0], int)
    assert env.seeds[1] is None
    assert result.plot().lines[0].get_ydata().tolist() == [4, 4]


def test_an_endless_episode_is_truncated():
    agent = Recorder()
    assert fb.play_episodes(agent, Corridor(-1), 1, max_steps=3).lengths.tolist() == [3]
    assert agent[-1] == (2, 3, False, True)


def test_play_without_learning_until_told():
    agent = Recorder()
    result = fb.play_episodes(agent, Corridor(2), 9, learn=False, until=lambda r: sum(r) > 10)
    assert (agent, len(result.returns)) == (["new"] * 3, 3)
    with pytest.raises(ValueError, match="episodes"):
        fb.play_episodes(agent, Corridor(2), 0)
