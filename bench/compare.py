"""Times this checkout beside another: `python -m bench.compare OTHER_CHECKOUT [-k EXPRESSION]`.

Both must be built in place. Each gets one worker process, which runs this checkout's benchmarks,
less the peers, on its own library. The workers take turns, so interference falls on both alike.
The exit status is 1 if a task is too slow here or fails.
"""

import argparse
import contextlib
import importlib
import io
import multiprocessing
import os
import sys
import time
from pathlib import Path

import pytest

from bench import OURS
from bench.report import duration

HERE = Path(__file__).resolve().parent
QUICK_FILES = ["step", "simulate", "embedding", "linear", "best_arm", "linear_best_arm"]
SLOW_FILES = ["tuning", "neural", "import", "memory"]
LIMIT = 1.10  # A task is flagged if its time here over its time there is greater.
LEAST_SECONDS = 0.2  # A quick task is repeated until both sides together have had this long.
RETRIES = 2  # A task over the limit is timed again, since interference is the usual cause.


class Worker:
    """A pytest plugin whose `race` times a task once each time the parent asks."""

    def __init__(self, connection):
        self.connection = connection

    def pytest_collection_modifyitems(self, items):
        def is_ours(item):
            parameters = item.callspec.params if hasattr(item, "callspec") else {}
            return "race" in item.fixturenames and parameters.get("contestant", OURS) == OURS

        items[:] = filter(is_ours, items)

    @pytest.fixture
    def race(self):
        def race(task, contestant, run, steps, setup=tuple, target=None, repeats=5):
            self.connection.send((task, repeats == 1))
            while self.connection.recv():
                arguments = setup()
                start = time.perf_counter()
                run(*arguments)
                self.connection.send((time.perf_counter() - start) / steps)

        return race


def work(checkout, selection, connection):
    os.chdir(checkout)
    paths = [str(checkout), str(checkout / "src")]
    sys.path[:0], os.environ["PYTHONPATH"] = paths, os.pathsep.join(paths)
    sys.dont_write_bytecode = True
    # These are imported before pytest puts this checkout first on the path. The embedded callers
    # come from `tests`, and are compiled against the headers of the library that is imported.
    for name in ("fastbandit_core", "fastbandit", "tests"):
        found = Path(importlib.import_module(name).__file__)
        if not found.is_relative_to(checkout):
            sys.exit(f"{name} was imported from {found}, which is not in {checkout}.")
    options = ["-qx", "--tb=short", "--noconftest", "-p", "no:cacheprovider", "-o", "addopts="]
    with contextlib.redirect_stdout(io.StringIO()) as output:
        status = pytest.main([*options, *selection], [Worker(connection)])
    if status:
        sys.exit(f"With {checkout}:\n{output.getvalue()}")
    connection.send(None)


def time_once(connection):
    connection.send(True)
    return connection.recv()


def best_times(connections, repeats):
    """Each worker's least time for a step of the task at which both are waiting."""
    turns = []
    for _ in range(1 + RETRIES):
        goal, deadline = len(turns) + repeats, time.perf_counter() + LEAST_SECONDS
        while len(turns) < goal or time.perf_counter() < deadline:
            turns.append([time_once(connection) for connection in connections])
        here, there = map(min, zip(*turns, strict=True))
        if here <= LIMIT * there:
            break
    return here, there


def compare(connections, repeats):
    """Print a row for each task, and return how many are over the limit."""
    print(f"{'here':>9} {'there':>9}  ratio")
    tasks = slower = 0
    while all(waiting := [connection.recv() for connection in connections]):
        task, once = waiting[0]
        here, there = best_times(connections, 1 if once else repeats)
        for connection in connections:
            connection.send(False)
        over = here > LIMIT * there
        tasks, slower = tasks + 1, slower + over
        times = f"{duration(here):>9} {duration(there):>9} {here / there:6.2f}"
        print(f"{times} {'SLOWER' if over else '':6} {task}", flush=True)
    print(f"{slower} of {tasks} tasks are over {LIMIT:.2f}.")
    return slower


def main():
    parser = argparse.ArgumentParser("python -m bench.compare", description=__doc__)
    parser.add_argument("other", type=Path, help="the root of the other checkout")
    parser.add_argument("-k", default="", help="as in pytest, such as 'test_simulate and clicks'")
    parser.add_argument("--repeats", type=int, default=3, help="the fewest timings of a task")
    parser.add_argument("--all", action="store_true", help=f"add {', '.join(SLOW_FILES)}")
    arguments = parser.parse_args()
    if not (arguments.other / "src/fastbandit_core").is_dir():
        parser.error(f"{arguments.other} is not a checkout of fastbandit")
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")

    files = QUICK_FILES + SLOW_FILES * arguments.all
    selection = ["-k", arguments.k, *(str(HERE / f"test_{name}.py") for name in files)]
    # A waiting worker's BLAS threads would spin on the core that the other is using.
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    context, connections, workers = multiprocessing.get_context("spawn"), [], []
    for checkout in (HERE.parent, arguments.other.resolve()):
        near, far = context.Pipe()
        workers.append(context.Process(target=work, args=(checkout, selection, far), daemon=True))
        workers[-1].start()
        far.close()  # Only the worker now holds this end, so its exit is seen here.
        connections.append(near)
    try:
        return int(compare(connections, arguments.repeats) > 0)
    except (EOFError, ConnectionError):
        return "A worker stopped early."
    finally:
        for worker in workers:
            worker.join(1)  # A worker that has failed may still be printing why.


if __name__ == "__main__":
    sys.exit(main())
