"""How often the offline intervals cover, and how wide they are beside the central limit theorem's.

    python -m bench.offline_coverage [--runs 400] [WORD]

WORD keeps only the cases whose names hold it.
"""

import argparse

import numpy as np
from scipy import stats

import fastbandit as fb
from tests.offline.cases import CASES


def measure(case, runs):
    """Return each estimate's coverage, that of Student's interval, and their widths' ratio."""
    rng, covered, widths, plain, usual = np.random.default_rng(0), [], [], [], []
    for _ in range(runs):
        policy, log, truth = case(rng)
        tables = [fb.evaluate(policy, **log, seed=rng)]
        if hasattr(policy, "select"):
            tables.append(fb.replay(policy, **log, seed=rng))
        estimate, low, high, error, size = (
            np.concatenate([table[name] for table in tables])
            for name in ("estimate", "low", "high", "standard error", "effective size")
        )
        covered.append((low <= truth) & (truth <= high))
        widths.append(high - low)
        plain.append(2 * stats.t.ppf(0.975, np.maximum(size - 1, 1)) * error)
        usual.append(abs(estimate - truth) <= plain[-1] / 2)
    with np.errstate(all="ignore"):
        ratios = np.median(widths, axis=0) / np.median(plain, axis=0)
    return np.mean(covered, axis=0), np.mean(usual, axis=0), ratios


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("word", nargs="?", default="")
    parser.add_argument("--runs", type=int, default=400)
    arguments = parser.parse_args()
    print("| Log and policy | Coverage, % | Student's coverage, % | Width over Student's |")
    print("|---|---|---|---|")
    for name, case in CASES.items():
        if arguments.word in name:
            coverage, usual, ratios = measure(case, arguments.runs)
            ours, theirs = (", ".join(f"{100 * x:.0f}" for x in row) for row in (coverage, usual))
            factors = ", ".join(f"{x:.2f}" if 0 < x < 1e3 else "-" for x in ratios)
            print(f"| {name} | {ours} | {theirs} | {factors} |", flush=True)


if __name__ == "__main__":
    main()
