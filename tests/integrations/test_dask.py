"""Studies on a real Dask cluster: two worker processes on loopback."""

import os
import signal
import threading
import time

import joblib
import pytest
from numpy.testing import assert_array_equal

import fastbandit as fb

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")

ENV = fb.BernoulliBandit([0.3, 0.5, 0.55])


@pytest.fixture(scope="module")
def client():
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, distributed.Client(cluster) as client:
        yield client


def executed(client):
    """How many tasks each worker has run."""
    return list(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_a_cluster_returns_the_single_thread_result(client):
    def studies():
        return [
            fb.simulate(fb.ThompsonSampling(3), ENV, 200_000, runs=40, seed=0).curve,
            fb.identify(fb.UCB(3), ENV, runs=50, seed=0, max_steps=500).counts,
            fb.compare({"UCB": fb.UCB(3)}, ENV, 1000, runs=9, seed=0).results["UCB"].curve,
        ]

    with joblib.parallel_config(backend="dask"):
        found = studies()
    assert min(executed(client)) > 0
    for remote, local in zip(found, studies(), strict=True):
        assert_array_equal(remote, local)


def test_losing_a_worker_half_way_loses_nothing(client):
    arguments = fb.ThompsonSampling(3), ENV, 2_000_000, 24, 1
    before, ended = sum(executed(client)), threading.Event()
    victim = next(iter(client.run(os.getpid).values()))
    killed = []

    def end_a_worker():
        while not ended.is_set() and sum(executed(client)) < before + 2:
            time.sleep(0.01)
        if not ended.is_set():
            os.kill(victim, signal.SIGKILL)
            killed.append(victim)

    watcher = threading.Thread(target=end_a_worker)
    watcher.start()
    try:
        with joblib.parallel_config(backend="dask"):
            remote = fb.simulate(*arguments)
    finally:
        ended.set()
        watcher.join()
    assert killed
    assert_array_equal(remote.curve, fb.simulate(*arguments).curve)


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_a_search_does_not_depend_on_the_size_of_the_cluster(client, n_jobs):
    def search():
        return fb.tune(lambda p: -abs(p["x"] - 300), {"x": range(999)}, 14, seed=0, n_jobs=n_jobs)

    client.wait_for_workers(2)
    before = sum(executed(client))
    with joblib.parallel_config(backend="dask"):
        remote = search()
    assert sum(executed(client)) == before + 14
    with joblib.parallel_config(backend="threading"):
        assert remote.trials == search().trials


def test_a_trial_that_kills_its_worker_loses_no_other(client, monkeypatch):
    monkeypatch.setattr(client.cluster.scheduler, "allowed_failures", 0)  # Restarts are slow.
    tuner = fb.Tuner({"x": range(3)})
    for x in range(3):
        tuner.add({"x": x})
    with joblib.parallel_config(backend="dask"):
        found = fb.tune(lambda p: os._exit(1) if p["x"] == 1 else p["x"], tuner, 3, n_jobs=3)
    assert_array_equal([trial.value for trial in found.trials], [0, float("nan"), 2])
    assert "died" in found.trials[1].error


def test_a_study_that_kills_its_workers_raises(client, monkeypatch):
    class Fatal:
        def select(self):
            os._exit(1)

        def update(self, arm, reward):
            pass

    monkeypatch.setattr(client.cluster.scheduler, "allowed_failures", 0)
    client.wait_for_workers(1)
    with joblib.parallel_config(backend="dask"), pytest.raises(distributed.KilledWorker):
        fb.simulate(Fatal(), ENV, 10, runs=1)
