"""Times contestants side by side, and prints the table of ratios: `python -m pytest bench`."""

from collections import defaultdict

import pytest

import fastbandit as fb
from bench.report import duration, print_table, ratio

OURS = "fastbandit"
results = defaultdict(dict)  # task -> contestant -> (seconds a step, target)


@pytest.fixture
def race(benchmark):
    """Time `run(*setup())`, which takes `steps` steps, as one contestant in a task.

    `target` is the least that a peer's time over ours should be. The best of `repeats` counts,
    since interference only ever adds time.
    """

    def race(task, contestant, run, steps, setup=tuple, target=None, repeats=5):
        benchmark.group = task
        benchmark.extra_info.update(contestant=contestant, steps=steps)
        benchmark.pedantic(run, setup=lambda: (setup(), {}), rounds=repeats)
        results[task][contestant] = benchmark.stats["min"] / steps, target

    return race


def pytest_configure(config):
    config.option.benchmark_quiet = True


def pytest_terminal_summary(terminalreporter):
    rows = []
    for task, contestants in results.items():
        ours, _ = contestants.get(OURS, (float("nan"), None))
        peers = {name: found for name, found in contestants.items() if name != OURS}
        for name, (seconds, target) in peers.items():
            lead = seconds / ours
            verdict = f"{target:.3g}x {'met' if lead >= target else 'MISSED'}" if target else ""
            rows.append((task, duration(ours), name, duration(seconds), ratio(lead), verdict))
        if not peers:
            rows.append((task, duration(ours), "", "", "", ""))
    header = ("Task", OURS, "Peer", "Peer's time", "Ratio", "Target")
    print_table(terminalreporter, f"time per step ({fb.instruction_set} kernels)", header, rows)
