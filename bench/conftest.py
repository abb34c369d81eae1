"""Times contestants side by side, and prints the table of ratios: `python -m pytest bench`."""

from collections import defaultdict

import pytest

import fastbandit as fb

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


def duration(seconds):
    unit, scale = ("ns", 1e9) if seconds < 1e-6 else ("us", 1e6) if seconds < 1e-3 else ("ms", 1e3)
    return f"{seconds * scale:.3g} {unit}"


def pytest_terminal_summary(terminalreporter):
    rows = []
    for task, contestants in results.items():
        ours, _ = contestants.get(OURS, (float("nan"), None))
        peers = {name: found for name, found in contestants.items() if name != OURS}
        for name, (seconds, target) in peers.items():
            ratio = seconds / ours
            verdict = f"{target:.3g}x {'met' if ratio >= target else 'MISSED'}" if target else ""
            shown = f"{ratio:,.0f}x" if ratio >= 100 else f"{ratio:.3g}x"
            rows.append((task, duration(ours), name, duration(seconds), shown, verdict))
        if not peers:
            rows.append((task, duration(ours), "", "", "", ""))
    terminalreporter.section(f"time per step ({fb.instruction_set} kernels)")
    header = ("Task", OURS, "Peer", "Peer's time", "Ratio", "Target")
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in [header, ["-" * width for width in widths], *rows]:
        terminalreporter.line(f"| {' | '.join(map(str.ljust, row, widths))} |")
