"""Vowpal Wabbit and LightGBM, behind ContextualBandit's calls."""

import re

import numpy as np

WORD, UNSAFE = re.compile(r"\w+|[^\w\s]"), re.compile(r"[\s:|]")
SAFE = str.maketrans(":|", "¦¬")  # Its format reserves those two.


def tokens(row):
    """Return a dict in Vowpal Wabbit's text format."""
    out = []
    for key, value in row.items():
        if type(value) is str:
            if key in ("text", "title", "medium"):
                out += [f"{key}={word}" for word in WORD.findall(value.lower().translate(SAFE))]
            else:
                out.append(
                    f"{key}={value}" if value.isalnum() else f"{key}={UNSAFE.sub('_', value)}"
                )
        elif type(value) is list:
            out += [f"{key}={tag}" for tag in value]
        elif value is not None and value == value:
            out.append(f"{key}:{value}")
    return " ".join(out)


class Vowpal:
    """`--cb_explore_adf`, with the context crossed with each arm's id and features."""

    def __init__(self, arms, options="--squarecb", seed=0):
        import vowpalwabbit

        self.vw = vowpalwabbit.Workspace(f"--cb_explore_adf -q CA -b 22 --quiet {options}")
        self.rng, self.lines = np.random.default_rng(seed), {}
        for arm in range(arms) if isinstance(arms, int) else arms:
            self.add_arm(arm, {} if isinstance(arms, int) else arms[arm])

    def add_arm(self, arm, features):
        self.lines[arm] = f"|A id={arm} {tokens(features)}"

    def select(self, context, available=None):
        offered = available or list(self.lines)
        self.example = [f"shared |C {tokens(context)}", *(self.lines[arm] for arm in offered)]
        probabilities, left = self.vw.predict(self.example), self.rng.random()
        self.choice = probabilities.index(max(probabilities))
        for i, probability in enumerate(probabilities):
            left -= probability
            if left < 0:
                self.choice = i
                break
        self.probability = probabilities[self.choice]
        return offered[self.choice]

    def update(self, arm, context, reward):
        line = self.choice + 1
        self.example[line] = f"0:{-float(reward)}:{self.probability} {self.example[line]}"
        self.vw.learn(self.example)


def lightgbm_accuracy(table, labels, n_arms, seed):
    """A model for each arm, refitted whenever the rounds have grown by a fifth.

    Play is greedy, but for a bonus drawn from each arm's count, which keeps every arm in play.
    """
    import lightgbm

    text = [name for name in table if table[name].dtype.kind not in "biuf"]
    X = table.assign(**{name: table[name].astype("category").cat.codes for name in text})
    X, categories = X.to_numpy(float), [list(table).index(name) for name in text]
    rng, labels = np.random.default_rng(seed), np.array(labels)
    arms, start = rng.integers(n_arms, size=len(X)), 5 * n_arms
    options = {"objective": "binary", "min_data_in_leaf": 5, "num_threads": 1, "verbose": -1}
    while start < len(X):
        end = min(int(start * 1.2) + 1, len(X))
        scores = np.empty((end - start, n_arms))
        for arm in range(n_arms):
            rows = np.flatnonzero(arms[:start] == arm)
            rewards = labels[rows] == arm
            if min(rewards.sum(), (~rewards).sum()) < 2:
                scores[:, arm] = rng.beta(1 + rewards.sum(), 2 + (~rewards).sum(), end - start)
                continue
            data = lightgbm.Dataset(
                X[rows], rewards, categorical_feature=categories, params=options
            )
            scores[:, arm] = lightgbm.train(options, data, 50).predict(X[start:end])
            scores[:, arm] += rng.normal(0, 0.3 / np.sqrt(len(rows)), end - start)
        arms[start:end], start = scores.argmax(axis=1), end
    return np.mean(arms == labels)
