"""Print each tuner's mean true shortfall on every task, and the default's ratios to the others."""

import argparse
from pathlib import Path

import numpy as np

from bench.tuning_suite import tasks
from bench.tuning_suite.contestants import PEERS, shortfalls

OURS = "model"
FLOOR = 1e-3  # of a task's typical shortfall: so that no near-exact answer rules the geometric mean


def ratio(results, peer, pick=np.asarray):
    """The geometric mean over tasks of our mean shortfall over the peer's."""

    def mean(task, found):
        return max(pick(found).mean(), FLOOR * task.typical)

    logs = [np.log(mean(t, found[OURS]) / mean(t, found[peer])) for t, found in results]
    return np.exp(np.mean(logs))


def with_interval(results, peer):
    rng = np.random.default_rng(0)
    again = [ratio(results, peer, lambda x: rng.choice(x, len(x))) for _ in range(400)]
    low, high = np.percentile(again, [2.5, 97.5])
    return f"{ratio(results, peer):.2f} ({low:.2f} to {high:.2f})"


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("halves", nargs="+", choices=tasks.HALVES)
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--gp-seeds", type=int, default=5, help="it is slow; 0 leaves it out")
    parser.add_argument("--cache", type=Path, default=Path("build/tuning_suite"))
    options = parser.parse_args()
    seeds = dict.fromkeys([OURS, *PEERS], options.seeds) | {"GP": options.gp_seeds}
    seeds = {name: n for name, n in seeds.items() if n}
    peers, groups = list(seeds)[1:], {}

    header("Task", "Parameters", "Budget", "Default", *peers, "With noise: default", *peers)
    for half in options.halves:
        for task in tasks.load(half, options.cache):
            means = []
            for noisy in (False, True):
                found = {n: shortfalls(n, task, noisy, seeds[n], options.cache) for n in seeds}
                means += [f"{values.mean():.3g}" for values in found.values()]
                for group in ("all", "real models" if task.is_model else "functions", half):
                    groups.setdefault(group, ([], []))[noisy].append((task, found))
            row(task.name, len(task.space), task.budget, *means)
    header("Tasks", *(f"{noise} / {peer}" for noise in ("Default", "With noise") for peer in peers))
    for group, both in groups.items():
        row(group, *(with_interval(results, peer) for results in both for peer in peers))


main()
