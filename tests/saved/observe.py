"""What a user can see of a loaded object, at once and after fixed further rewards.

Further rewards bring out state that no call shows, such as a window's contents. The records
depend on these inputs, so an input can never change; a new observation takes a new key.
Keys that start with "sampling" say how an agent would choose, and the others what it has learned.
"""

import ast
import copy
import re
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

import fastbandit as fb

DRAWS = 20_000
# NumPy promises that PCG64's integers will never change, and promises nothing of its other draws.
UNIFORM = ((np.random.PCG64(0).random_raw((1000, 8)) >> 12) + 0.5) / 2**52
NORMAL = ndtri(UNIFORM)


@dataclass
class Near:
    """Numbers that a correct release may compute differently, by up to `within`."""

    value: Any
    within: float


def sampled(probabilities, standard_error=0.5 / DRAWS**0.5):
    """Allow five standard errors of the difference between two estimates."""
    return Near(probabilities, 5 * 2**0.5 * standard_error)


def integrated(probabilities):
    return Near(probabilities, 1e-6)


def public(item, *names):
    """Those of these properties that the item's class has."""
    return {name: getattr(item, name) for name in names if hasattr(item, name)}


def settings(item):
    """The arguments in the repr, by name, so that a release is free to add more."""

    def read(node):
        if isinstance(node, ast.Call) and node.keywords:
            return {"class": ast.unparse(node.func)} | {k.arg: read(k.value) for k in node.keywords}
        return ast.unparse(node)

    return read(ast.parse(repr(item), mode="eval").body)


class Observer:
    """`feed(step)` gives one fixed reward, and `look()` is called after each of `stages` many."""

    stages = (0, 7, 90, 700)

    def __init__(self, item):
        self.item = item

    def identity(self):
        attributes = {k: v for k, v in vars(self.item).items() if not k.startswith("_")}
        return {"settings": settings(self.item), "attributes": attributes}


class Finite(Observer):
    def __init__(self, item):
        super().__init__(item)
        self.arms, self.model = item.arms, item.model

    def identity(self):
        labels = {"arms": [repr(arm) for arm in self.arms], "model": settings(self.model)}
        return super().identity() | labels | public(self.item, "features")

    def feed(self, step):
        position = step % len(self.arms)
        self.item.update(self.arms[position], self.reward(position, step))

    def reward(self, position, step):
        mean = (0.25, 0.8, 0.5, 0.35, 0.1)[position % 5]
        if isinstance(self.model, fb.Gaussian):
            return 4 * mean - 1 + 0.9 * NORMAL[step, 0]
        if isinstance(self.model, fb.Poisson):
            return int((UNIFORM[step] < mean / 2).sum())
        if isinstance(self.model, fb.Bounded):
            share = (UNIFORM[step] < mean).mean()
            return self.model.low + share * (self.model.high - self.model.low)
        return int(UNIFORM[step, 0] < mean)

    def look(self):
        seen = public(self.item, "counts", "means", "updates")
        return seen | {"sampling": integrated(self.item.probabilities())}


class Search(Finite):
    probabilities = staticmethod(integrated)

    def look(self):
        agent = self.item
        table = agent.summary(control=self.arms[-1])
        notes = " ".join(table.notes)
        columns = ("estimate", "low", "high", "lift_low", "lift_high")
        seen = public(agent, "counts", "means") | {
            "sampling": self.probabilities(agent.probabilities()),
            "probability_best": self.probabilities(agent.probability_best()),
            "done": agent.done,
            "recommend": repr(agent.recommend()),
            "flagged": "do not trust" in notes.lower(),
            **{name: table[name] for name in columns if name in table},
        }
        # Only this note shows the stopping statistic, as a whole percentage of its threshold.
        if evidence := re.search(r"(\d+)% of what the threshold", notes):
            seen["evidence"] = Near(int(evidence[1]), 1)
        return seen


class LinearSearch(Search):
    @staticmethod
    def probabilities(values):
        return sampled(values, 0.005)

    def reward(self, position, step):
        row = self.item.features[position]
        return row @ np.resize([-1, 2, 0.5], len(row)) + 0.9 * NORMAL[step, 0]


class Reservoir(Observer):
    stages = (0, 7, 400)

    def feed(self, step):
        arm = step * 7 % max(len(self.item.counts), 1)
        self.item.update(arm, int(UNIFORM[step, 0] < (arm % 10 + 0.5) / 10))

    def look(self):
        agent = self.item
        seen = public(agent, "counts", "means", "done")
        if agent.counts.any():  # Equal arms tie at random, so the winner's number is not kept.
            best = agent.recommend()
            seen["recommend"] = [agent.counts[best], agent.means[best]]
        if not isinstance(agent, fb.DTTTS):
            seen["sampling schedule"] = self.schedule()
        return seen

    def schedule(self):
        """How many arms a copy has opened as it goes on, and how many pulls they end with."""
        agent, opened = copy.deepcopy(self.item), []
        for _ in range(6):
            for _ in range(20):
                agent.update(agent.select(), 1)
            opened.append(len(agent.counts))
        return [opened, sorted(agent.counts)[-12:] if isinstance(agent, fb.Hyperband) else []]


class Features(Observer):
    """An agent with the attribute `column_names` is shown its columns by name, in reverse."""

    def __init__(self, item):
        super().__init__(item)
        self.dim = self.width()
        self.options = NORMAL[-4:, : self.dim]
        if names := getattr(item, "column_names", None):
            self.options = pd.DataFrame(self.options, columns=names).iloc[:, ::-1]

    def width(self):
        return int(settings(self.item)["dim"])

    def example(self, step):
        """A row and its reward, which is 0 or 1 so that every kind of agent takes it."""
        row = NORMAL[step, 1 : 1 + self.dim]
        return row, int(row[0] - row[-1] / 2 + NORMAL[step, 0] > 0)

    def feed(self, step):
        self.item.update(*self.example(step))


def posterior(agent):
    return public(agent, "count", "mean", "sigma", "factor") | {"covariance": agent.covariance()}


class Linear(Features):
    def look(self):
        return posterior(self.item) | {
            "prediction": self.item.predict(self.options),
            "sampling": sampled(self.item.probabilities(self.options, draws=DRAWS)),
        }


class PerArm(Features):
    stages = (0, 7, 400)

    def width(self):
        return self.item.mean.shape[1]

    def identity(self):
        return super().identity() | {"arms": [repr(arm) for arm in self.item.arms]}

    def feed(self, step):
        arms = self.item.arms
        self.item.update(arms[step % len(arms)], *self.example(step))

    def look(self):
        agent, context = self.item, NORMAL[-1, : self.dim]
        seen = public(agent, "counts", "means") | {
            "prediction": agent.predict(self.options),
            "sampling": sampled(agent.probabilities(context, draws=DRAWS)),
        }
        for position, arm in enumerate(agent.arms):
            seen |= {f"arm {position} {k}": v for k, v in posterior(agent.agent(arm)).items()}
        return seen


def single_precision(values):
    return Near(values, 1e-4 * max(np.abs(values).max(), 0.1))


class NeuralBandit(Features):
    stages = (0, 26)

    def look(self):
        agent = self.item
        return {
            "count": agent.count,
            "prediction": single_precision(agent.predict(self.options)),
            "sampling": sampled(agent.probabilities(self.options, draws=DRAWS)),
            **{k: single_precision(v) for k, v in public(agent, "mean", "factor").items()},
        }


class Episodic(Observer):
    """Every kept episodic agent has two actions and at least six states."""

    stages = (0, 12)

    def feed(self, step):
        state, action = step % 6, int(UNIFORM[step, 0] < 0.5)
        self.item.update(state, action, UNIFORM[step, 1], (state + 1) % 6, state % 3 == 2)

    def look(self):
        agent = self.item
        if isinstance(agent, fb.TabularHyperAgent):
            return public(agent, "counts", "spread") | {"values": agent.values()}
        calls = public(agent, "values", "uncertainty")
        seen = {k: single_precision([call(s) for s in range(6)]) for k, call in calls.items()}
        return seen | {"count": agent.count}


class Environment(Observer):
    stages = (0, 3, 11)

    def feed(self, step):
        env = self.item
        env.pull(np.eye(len(env.theta))[0] if isinstance(env, fb.SphereBandit) else step % 2)

    def look(self):
        env = self.item
        if isinstance(env, fb.SphereBandit):
            return {"theta": env.theta}
        if isinstance(env, fb.ReservoirBandit):
            return {"means": [env.mean(arm) for arm in range(12)]}
        return public(env, "n_arms", "means", "features", "theta", "classes", "matrix", "layers")


class DeepSea(Observer):
    stages = (0, 1, 11)
    last = None

    def feed(self, step):
        *self.last, _ = self.item.step(int(UNIFORM[step, 0] < 0.5))
        if self.last[2]:
            self.item.reset()

    def look(self):
        seen = public(self.item, "mapping", "episodes", "bad_episodes", "treasures")
        return seen | {"last step": self.last}


def trial_rows(trials):
    return [[t.number, t.params, t.resource, t.value, t.error] for t in trials]


class Tuner(Observer):
    """Every kept tuner has the parameters rate, depth and kind."""

    stages = (0, 4)

    def identity(self):
        tuner = self.item
        return {
            "settings": dict(re.findall(r"(\w+)=([^,:]+)", repr(tuner))),
            "attributes": {k: v for k, v in vars(tuner).items() if not k.startswith("_")},
            "trials": trial_rows(tuner.trials),
            "space": {
                name: [self.allows(name, value) for value in values]
                for name, values in [
                    ("rate", [9e-5, 1.1e-4, 0.99, 1.01]),
                    ("depth", [0, 1, 8, 9, 12]),
                    ("kind", ["a", "b", None, "z"]),
                ]
            },
        }

    def allows(self, name, value):
        try:
            copy.deepcopy(self.item).add({"rate": 0.01, "depth": 3, "kind": "a", name: value})
        except ValueError:
            return False
        return True

    def pending(self):
        return [trial.number for trial in self.item.trials if trial.value is None]

    def feed(self, step):
        for number in self.pending():
            self.item.tell(number, UNIFORM[number, 1])
        self.item.add({"rate": 0.1 / (step + 1), "depth": step + 1, "kind": "a"}, NORMAL[step, 0])

    def look(self):
        tuner = self.item
        seen = {"pending": self.pending(), "results": [trial.value for trial in tuner.trials]}
        if len(tuner.trials) > len(seen["pending"]):
            seen |= public(tuner, "best_params", "best_value")
        return seen | {"sampling schedule": self.schedule()}

    def schedule(self):
        """A copy's next trials, each with its resource and the trial that it promotes, if any."""
        tuner, asked = copy.deepcopy(self.item), []
        for _ in range(15 if "max_resource" in repr(tuner) else 1):
            trial = tuner.ask()
            first = next(t.number for t in tuner.trials if t.params == trial.params)
            asked.append([trial.number, trial.resource, trial.resource and first])
            tuner.tell(trial, UNIFORM[trial.number, 2])
        return asked


class TuneResult(Tuner):
    def __init__(self, item):
        super().__init__(item.tuner)
        self.result = item

    def identity(self):
        result = public(self.result, "best_params", "best_value", "interrupted")
        return super().identity() | {"result": result, "ended": trial_rows(self.result.trials)}


class OptunaStudy(Observer):
    """A study holds our sampler, which shows itself only by what it suggests."""

    stages = (0, 2)

    def identity(self):
        sampler = self.item.sampler
        return {"sampler": type(sampler).__name__, "attributes": public(sampler, "owner")}

    def feed(self, step):
        trial = self.item.ask()
        trial.suggest_float("x", -5, 5)
        self.item.tell(trial, UNIFORM[step, 0])

    def look(self):
        trials = self.item.trials
        return {"results": [[t.value, abs(t.params["x"]) <= 5] for t in trials]}


def observer(item):
    for kind, cls in [
        (fb.Tuner, Tuner),
        (fb.Search, TuneResult),
        (fb.DeepSea, DeepSea),
        (fb.PerArm, PerArm),
    ]:
        if isinstance(item, kind):
            return cls(item)
    for attribute, cls in [
        ("study_name", OptunaStudy),
        ("pull", Environment),
        ("new_episode", Episodic),
        ("to", NeuralBandit),
        ("predict", Linear),
        ("estimates", LinearSearch),
        ("probability_best", Search),
        ("recommend", Reservoir),
    ]:
        if hasattr(item, attribute):
            return cls(item)
    return Finite(item)


def observe(item):
    """Feed the item, and return what was seen under keys such as "counts after 7"."""
    watcher, fed = observer(item), 0
    seen = copy.deepcopy({"class": type(item).__name__, **watcher.identity()})
    for stage in watcher.stages:
        with warnings.catch_warnings():
            # A search warns when its assumptions fail, which "flagged" records.
            warnings.filterwarnings("ignore", "No verdict|.*linear", UserWarning)
            for step in range(fed, stage):
                watcher.feed(step)
            found, fed = copy.deepcopy(watcher.look()), stage
        seen |= {f"{key} after {stage}": value for key, value in found.items()}
    return seen
