"""The neural agents on a CUDA GPU, beside the CPU with one thread and with all its cores."""

import os

import numpy as np
import pytest
import torch

from fastbandit import neural

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

STEPS = 10
# Inputs, hidden layers, and a bandit's options
SIZES = {
    "8 inputs, 2 x 64": (8, (64, 64), 10),
    "100 inputs, 2 x 256": (100, (256, 256), 200),
    "1,000 inputs, 3 x 1,024": (1000, (1024,) * 3, 2000),
}
CONTESTANTS = {
    "fastbandit": ("cuda", 1),
    "one thread": ("cpu", 1),
    "all cores": ("cpu", os.cpu_count()),
}


@pytest.fixture(params=CONTESTANTS)
def contestant(request):
    before, (device, threads) = torch.get_num_threads(), CONTESTANTS[request.param]
    torch.set_num_threads(threads)
    yield request.param, device
    torch.set_num_threads(before)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("call", ["select", "decide", "update", "HyperAgent step"])
def test_call(race, call, size, contestant):
    (dim, hidden, n), (name, device) = SIZES[size], contestant
    rng, options = np.random.default_rng(0), {"hidden": hidden, "device": device, "seed": 0}
    rows = rng.normal(size=(n, dim))
    bandit = neural.EnsemblePlusPlus(dim, warm_up=n, **options)
    bandit.update_many(rows, rng.normal(size=n))
    hyper = neural.HyperAgent((dim,), 2, warm_up=0, **options)
    step = {
        "select": lambda: bandit.select(rows),
        "decide": lambda: bandit.decide(rows),
        "update": lambda: bandit.update(rows[0], 1.0),
        "HyperAgent step": lambda: hyper.update(rows[0], hyper.select(rows[0]), 1, rows[1], False),
    }[call]

    def run():
        for _ in range(STEPS):
            step()
        torch.cuda.synchronize()

    race(f"{call}: {size}", name, run, STEPS, repeats=4)
