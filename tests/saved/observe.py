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


def attributes(item):
    return {name: value for name, value in vars(item).items() if not name.startswith("_")}


def settings(item):
    """The arguments in the repr, by name, so that a release is free to add more."""

    def read(node):
        if isinstance(node, ast.Call) and node.keywords:
            return {"class": ast.unparse(node.func)} | {k.arg: read(k.value) for k in node.keywords}
        return ast.unparse(node)

    shown = re.sub(r"<[^<>]*>", "...", repr(item))  # Long values are shown only in outline.
    return read(ast.parse(shown, mode="eval").body)


class Observer:
    """`feed(step)` gives one fixed reward, and `look()` is called after each of `stages` many."""

    stages = (0, 7, 90, 700)
    may_draw = True  # False if nothing that `look` returns can depend on the random stream.

    def __init__(self, item):
        self.item = item

    def identity(self):
        return {"settings": settings(self.item), "attributes": attributes(self.item)}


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
        if hasattr(self.item, "outlier"):  # The range of all rewards sets the noise of equal ones.
            for reward in (self.item.outlier, -self.item.outlier):
                agent = copy.deepcopy(self.item)
                agent.update(self.arms[0], reward)
                seen[f"sampling with {reward}"] = integrated(agent.probabilities())
        return seen | {"sampling": integrated(self.item.probabilities())}


def is_flagged(table):
    return "do not trust" in " ".join(table.notes).lower()


class Search(Finite):
    probabilities = staticmethod(integrated)

    def look(self):
        agent = self.item
        table = agent.summary(control=self.arms[-1])
        columns = ("estimate", "low", "high", "lift_low", "lift_high")
        seen = public(agent, "counts", "means") | {
            "sampling": self.probabilities(agent.probabilities()),
            "probability_best": self.probabilities(agent.probability_best()),
            "done": agent.done,
            "recommend": repr(agent.recommend()),
            "flagged": is_flagged(table),
            **{name: table[name] for name in columns if name in table},
        }
        # Only this note shows the stopping statistic, as a whole percentage of its threshold.
        if evidence := re.search(r"(\d+)% of what the threshold", " ".join(table.notes)):
            seen["evidence"] = Near(int(evidence[1]), 1)
        if isinstance(agent, fb.LinGame | fb.LinGameC):  # Their learners show only in a batch.
            batch = copy.deepcopy(agent).select_many(100)
            seen["sampling schedule"] = Near([list(batch).count(arm) for arm in self.arms], 2)
        if hasattr(agent, "repeated") and agent.counts.sum() < 300:
            seen["repeats until flagged"] = Near(self.repeats_until_flagged(), 1)
        return seen

    def repeats_until_flagged(self):
        """The attribute `repeated` is a reward that the agent has often had, but not too often."""
        agent = copy.deepcopy(self.item)
        for count in range(100):
            if is_flagged(agent.summary()):
                return count
            agent.update(self.arms[0], agent.repeated)
        return None


class LinearSearch(Search):
    @staticmethod
    def probabilities(values):
        return sampled(values, 0.005)

    def reward(self, position, step):
        row = self.item.features[position]
        return row @ np.resize([-1, 2, 0.5], len(row)) + 0.9 * NORMAL[step, 0]


class Reservoir(Observer):
    stages, has_fed = (0, 7, 400), False

    def feed(self, step):
        self.has_fed = True
        arm = step * 7 % max(len(self.item.counts), 1)
        self.item.update(arm, int(UNIFORM[step, 0] < (arm % 10 + 0.5) / 10))

    def look(self):
        agent = self.item
        seen = public(agent, "counts", "means", "done")
        if agent.counts.any() and not self.unlike_arms_tie():
            best = agent.recommend()  # Equal arms tie at random, so its number is not kept.
            seen["recommend"] = [agent.counts[best], agent.means[best]]
        if not isinstance(agent, fb.DTTTS):
            seen["sampling schedule"] = self.schedule()
        return seen

    def unlike_arms_tie(self):
        """Whether the winner may be a random choice among arms with different rewards."""
        agent, best = self.item, self.item.recommend()
        rule, counts = settings(agent).get("rule"), agent.counts
        if rule == "'best_observed'":
            return self.has_fed  # Several arms then have a reward of 1.
        scores = (counts * agent.means + 1) / (counts + 2)
        tied = np.isclose(scores, scores[best])
        return rule == "'posterior_mean'" and (counts[tied] != counts[best]).any()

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
    stages, may_draw = (0, 3, 11), False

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


class PoolEnvironment(Environment):
    """It draws each round's options from a small pool, which enough rounds show in full."""

    stages = (0,)

    def look(self):
        env, rows = copy.deepcopy(self.item), set()
        for _ in range(200):
            env.pull(0)
            means = env.means.reshape(len(np.atleast_2d(env.features)), -1)
            rows.update(map(tuple, np.c_[np.atleast_2d(env.features), means].round(9)))
        return copy.deepcopy(super().look()) | {"pool": Near(sorted(rows), 1e-6)}


class DeepSea(Observer):
    stages, may_draw = (0, 1, 11), False

    def feed(self, step):
        if self.item.step(int(UNIFORM[step, 0] < 0.5))[2]:
            self.item.reset()

    def look(self):
        seen = public(self.item, "mapping", "episodes", "bad_episodes", "treasures")
        steps = [copy.deepcopy(self.item).step(action)[:3] for action in (0, 1)]
        return seen | {"next steps": steps}


def trial_rows(trials):
    return [[t.number, t.params, t.resource, t.value, t.error] for t in trials]


class Tuner(Observer):
    """Every kept tuner has the parameters rate, depth and kind."""

    stages, may_draw = (0, 4), False

    def identity(self):
        tuner = self.item
        return {
            "settings": dict(re.findall(r"(\w+)=([^,:]+)", repr(tuner))),
            "attributes": attributes(tuner),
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


class OptunaSampler(Observer):
    """A sampler keeps only its seed and options, so it should suggest what a new one does."""

    stages, may_draw = (0,), False

    def identity(self):
        return {"attributes": attributes(self.item)}

    def look(self):
        new = type(self.item)(0, method="dttts")
        return {"same as new": self.suggestions(self.item) == self.suggestions(new)}

    @staticmethod
    def suggestions(sampler):
        import optuna

        study = optuna.create_study(sampler=sampler)
        for step in range(12):
            trial = study.ask()
            study.tell(trial, trial.suggest_float("x", -5, 5) + NORMAL[step, 0])
        return [trial.params for trial in study.trials]


def observer(item):
    for kind, cls in [
        (fb.Tuner, Tuner),
        (fb.Search, TuneResult),
        (fb.DeepSea, DeepSea),
        (fb.PerArm, PerArm),
        (fb.ClassificationBandit | fb.NetworkBandit | fb.QuadraticBandit, PoolEnvironment),
    ]:
        if isinstance(item, kind):
            return cls(item)
    for attribute, cls in [
        ("sample_relative", OptunaSampler),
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
            warnings.filterwarnings("ignore", category=UserWarning)
            for step in range(fed, stage):
                watcher.feed(step)
            found, fed = copy.deepcopy(watcher.look()), stage
        seen |= {f"{key} after {stage}": value for key, value in found.items()}
    return seen
