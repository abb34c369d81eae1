"""Time per step of seven best-arm rules, beside the published figures."""

import time
from typing import Any

import numpy as np

import fastbandit as fb
from fastbandit import plots
from fastbandit.reproduce import Options, Report
from fastbandit.reproduce._best_arm import INSTANCES, RULES, agent

PUBLISHED = (16, 230, 10, 14, 1300, 6, 5)  # microseconds, on the authors' machine


def _microseconds(rule: str, instance: str, options: Options) -> float:
    if (player := agent(rule, instance)) is None:
        return np.nan
    best = np.inf
    for _ in range(3):  # interference only ever adds time
        start = time.perf_counter()
        result = fb.identify(
            player, INSTANCES[instance][1], 5 if options.quick else 200, options.seed
        )
        best = min(best, (time.perf_counter() - start) / result.samples.sum())
    return round(1e6 * best, 3)


def run(options: Options) -> Report:
    times = {name: [_microseconds(rule, name, options) for rule in RULES] for name in INSTANCES}
    note = "Ours include the reward and the mixture stopping rule, on one thread, at beta = 1/2."
    table = fb.Table({"rule": list(RULES), "published": PUBLISHED, **times}, [note])

    def draw(figure: Any) -> None:
        ax = plots.axes(figure.subplots(), "microseconds a step", "")
        for name in ("published", *INSTANCES):
            ax.semilogx(table[name], list(RULES), "s" if name == "published" else "o", label=name)
        ax.invert_yaxis()
        ax.legend(frameon=False)

    return Report({"Microseconds a step": table}, draw)
