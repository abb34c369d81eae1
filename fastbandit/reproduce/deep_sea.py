"""Episodes to learn DeepSea against its size: HyperAgent, its tabular form, and DQN (PyTorch)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

import fastbandit as fb
from fastbandit import plots
from fastbandit.experiments.results import standard_error
from fastbandit.reproduce import Options, Report
from fastbandit.reproduce._neural import workers

# Means of ten seeds, read from figure 2 of Li, Xu and Luo (2023).
PUBLISHED = {20: 415, 30: 955, 50: 1850}
STEPS_BETWEEN_TESTS, TEST_EPISODES, MAX_EPISODES = 1000, 100, 10_000
BSUITE_SHARE = 0.9


@dataclass(frozen=True)
class Outcome:
    """Episodes needed by each criterion, or NaN if it was not met."""

    paper: float  # until 100 test episodes in a row all find the treasure
    bsuite: float  # until under 90% of the training episodes so far have strayed
    treasures: int  # found in training


class Exploiter:
    """Plays DQN's best action, so that its dithering cannot fail a test."""

    def __init__(self, agent: Any) -> None:
        self.agent = agent

    def select(self, observation: int) -> int:
        return int(self.agent.values(observation).argmax())

    def new_episode(self) -> None: ...


def learn(agent: Any, size: int, seed: int, limit: int) -> Outcome:
    """Train until both criteria are met, or for `limit` episodes."""
    from fastbandit import neural

    env, test_env = (fb.DeepSea(size, mapping_seed=seed) for _ in range(2))
    player: Any = Exploiter(agent) if isinstance(agent, neural.DQN) else agent
    period = math.ceil(STEPS_BETWEEN_TESTS / size)
    met: dict[str, int] = {}

    def passes() -> bool:
        played = fb.play_episodes(
            player, test_env, TEST_EPISODES, learn=False, until=lambda returns: returns[-1] < 0.5
        )
        return bool(played.returns.min() > 0.5)

    def is_done(_: object) -> bool:
        if env.bad_episodes < BSUITE_SHARE * env.episodes:
            met.setdefault("bsuite", env.episodes)
        if "paper" not in met and env.episodes % period == 0 and passes():
            met["paper"] = env.episodes
        return len(met) == 2

    fb.play_episodes(agent, env, limit, until=is_done)
    return Outcome(met.get("paper", math.nan), met.get("bsuite", math.nan), env.treasures)


def _trial(cls: type, size: int, seed: int, limit: int) -> Outcome:
    return learn(cls(size * size + 1, 2, seed=seed), size, seed, limit)


def run(options: Options) -> Report:
    import joblib

    from fastbandit import neural

    sizes, runs = ([4], 1) if options.quick else (list(PUBLISHED), 5)
    plan: list[tuple[type, int, int]] = [(neural.HyperAgent, size, MAX_EPISODES) for size in sizes]
    # DQN gets the episodes that HyperAgent is reported to need.
    plan += [(neural.DQN, size, PUBLISHED.get(size, 50)) for size in sizes]
    plan += [(fb.TabularHyperAgent, size, MAX_EPISODES) for size in [*sizes, 5 * sizes[0]]]
    rows = []
    with workers(options):
        for cls, size, limit in plan:
            seeds = range(options.seed, options.seed + runs)
            found = joblib.Parallel()(joblib.delayed(_trial)(cls, size, s, limit) for s in seeds)
            paper, bsuite = np.array([(outcome.paper, outcome.bsuite) for outcome in found]).T
            rows.append(
                {
                    "agent": cls.__name__,
                    "size": size,
                    "limit": limit,
                    "solved": int(np.isfinite(paper).sum()),
                    "episodes": paper.mean(),
                    "standard error": standard_error(paper),
                    "published": PUBLISHED.get(size, math.nan)
                    if cls is neural.HyperAgent
                    else math.nan,
                    "by bsuite": bsuite.mean(),
                    "treasures": np.mean([outcome.treasures for outcome in found]),
                }
            )
    notes = [
        f"Means of {runs} runs; no mean is shown unless all were solved within the limit.",
        "episodes: until 100 test episodes all find the treasure, tested every 1,000 steps.",
        "by bsuite: until under 90% of training episodes have strayed.",
    ]
    table = fb.Table({name: [row[name] for row in rows] for name in rows[0]}, notes)
    return Report({"DeepSea": table}, lambda figure: _draw(figure, table))


def _draw(figure: Any, table: fb.Table) -> None:
    ax = plots.axes(figure.subplots(), "size", "episodes to learn")
    column = {name: np.array(values) for name, values in table.items()}
    for name in dict.fromkeys(table["agent"]):
        mine = column["agent"] == name
        sizes, episodes = column["size"][mine], column["episodes"][mine]
        if np.isnan(episodes).all():
            ax.plot(sizes, column["limit"][mine], "rx", label=f"{name}: stopped, not solved")
        else:
            margin = 2 * np.nan_to_num(column["standard error"][mine])
            ax.errorbar(sizes, episodes, margin, marker="o", capsize=3, label=name)
    ax.plot(list(PUBLISHED), list(PUBLISHED.values()), "k:", label="HyperAgent, published")
    ax.set_ylim(bottom=0)
    ax.legend(frameon=False)
