"""`fastbandit demo`."""

import numpy as np

import fastbandit as fb


def run() -> None:
    ladder = fb.BernoulliBandit(0.9 * np.arange(1, 11) / 10)
    print(fb.compare({"Thompson sampling": fb.ThompsonSampling(10)}, ladder, 10_000, seed=0))
