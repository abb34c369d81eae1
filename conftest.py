"""Leaves out the modules, tests and pages that need an extra which is not installed."""

import signal
from importlib.util import find_spec

import pytest

# A shell's background job ignores SIGINT, and the tests of Ctrl-C would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

NEEDS = {
    "torch": [
        "fastbandit/neural",
        "tests/neural",
        "bench/test_neural.py",
        "bench/test_devices.py",
        "docs/neural.md",
    ],
    "gymnasium": ["fastbandit/integrations/gymnasium.py", "docs/neural.md", "docs/embedding.md"],
    "numba": ["fastbandit/integrations/numba.py", "docs/embedding.md"],
    "distributed": ["docs/studies.md"],
    "river": ["fastbandit/integrations/river.py", "docs/embedding.md"],
}
collect_ignore = [path for name, paths in NEEDS.items() if not find_spec(name) for path in paths]
collect_ignore += ["docs/architecture.md"]  # .ci/sanitize builds and runs its sample
EXPERIMENTS_WITH_TORCH = ("deep-sea", "digits", "network", "quadratic")


def pytest_runtest_setup(item):
    if item.name in [f"test_reproduce[{name}]" for name in EXPERIMENTS_WITH_TORCH]:
        pytest.importorskip("torch")


@pytest.fixture(scope="session", autouse=True)
def one_torch_thread():
    """The networks are small: more threads only slow them."""
    if find_spec("torch"):
        import torch

        torch.set_num_threads(1)
