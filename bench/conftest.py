"""Times contestants side by side, and prints the table of ratios: `python -m pytest bench`."""

from collections import defaultdict

import pytest

import fastbandit as fb
from bench import OURS
from bench.report import duration, print_table, ratio

# A file's title -> task -> contestant -> (seconds a step, target)
results = defaultdict(lambda: defaultdict(dict))
sweep_rows = []  # Each maps the names of the sweep's columns to its cells.


@pytest.fixture
def race(benchmark, request):
    """Time `run(*setup())`, which takes `steps` steps, as one contestant in a task.

    `target` is the least that a peer's time over ours should be. The best of `repeats` counts,
    since interference only ever adds time.
    """

    def race(task, contestant, run, steps, setup=tuple, target=None, repeats=5):
        benchmark.group = task
        benchmark.extra_info.update(contestant=contestant, steps=steps)
        benchmark.pedantic(run, setup=lambda: (setup(), {}), rounds=repeats)
        title = request.module.__doc__.splitlines()[0]
        results[title][task][contestant] = benchmark.stats["min"] / steps, target

    return race


@pytest.fixture
def sweep_table():
    return sweep_rows


def pytest_configure(config):
    config.option.benchmark_quiet = True


def verdict(lead, target):
    return f" ({'target' if lead >= target else 'MISSES'} {target:.3g}x)" if target else ""


def pytest_terminal_summary(terminalreporter):
    terminalreporter.line(f"With the {fb.instruction_set} kernels.")
    for title, tasks in results.items():
        rows = []
        for task, contestants in tasks.items():
            ours, _ = contestants.pop(OURS, (float("nan"), None))
            leads = [
                f"{ratio(seconds / ours)} {name}{verdict(seconds / ours, target)}"
                for name, (seconds, target) in contestants.items()
            ]
            rows.append((task, duration(ours), "; ".join(leads)))
        print_table(terminalreporter, title, ("Task", OURS, "Speed against"), rows)
    if sweep_rows:
        rows = [list(row.values()) for row in sweep_rows]
        print_table(terminalreporter, "Absolute times", list(sweep_rows[0]), rows)
