"""No executor changes an answer, even a Dask cluster that loses a worker."""

import os
import signal
from concurrent.futures import Executor, ThreadPoolExecutor

import pytest
from distributed import Client, LocalCluster
from pandas.testing import assert_frame_equal

import jeffreys as jf


def assert_same(first, second):
    assert_frame_equal(first.summary(), second.summary(), check_exact=True)
    assert_frame_equal(first.models(), second.models(), check_exact=True)


class Meddling(Executor):
    """Passes tasks on, and calls `action` when the result of one of them is first asked for."""

    def __init__(self, executor, number, action):
        self.executor, self.number, self.action, self.futures = executor, number, action, []

    def submit(self, function, *arguments):
        future = self.executor.submit(function, *arguments)
        self.futures.append(future)
        if len(self.futures) == self.number:
            result = future.result
            future.result = lambda: (self.action(), result())[1]
        return future


def test_a_dask_cluster_that_loses_a_worker_gives_the_same_digits(simulate):
    study = jf.Regression("y ~ .", simulate(100, 25, seed=1))
    search = {"strategy": "search", "tolerance": 0.01, "random_seed": 1}
    expected = jf.average(study), jf.average(study, **search)
    local = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            **local,
        ) as cluster,
        Client(cluster) as client,
    ):
        victim = next(iter(client.run(os.getpid).values()))
        unfinished = []

        def kill():
            unfinished.extend(future for future in executor.futures if not future.done())
            os.kill(victim, signal.SIGKILL)

        executor = Meddling(client.get_executor(), 4, kill)
        assert_same(jf.average(study, executor=executor), expected[0])
        assert unfinished
        assert victim not in client.run(os.getpid, on_error="ignore").values()
        assert_same(jf.average(study, executor=client.get_executor(), **search), expected[1])


def test_bridge_fits_on_threads_give_the_same_digits(with_factors):
    study = jf.Regression("y ~ a + f", with_factors(30, seed=1))
    with ThreadPoolExecutor(2) as pool:
        spread = jf.average(study, method="bridge", random_seed=1, executor=pool)
    assert_same(spread, jf.average(study, method="bridge", random_seed=1))


def test_an_interrupt_cancels_the_tasks_that_wait(simulate):
    def interrupt():
        raise KeyboardInterrupt

    with ThreadPoolExecutor(1) as pool:
        executor = Meddling(pool, 1, interrupt)
        with pytest.raises(KeyboardInterrupt):
            jf.average(jf.Regression("y ~ .", simulate(100, 30, seed=1)), executor=executor)
    assert sum(future.cancelled() for future in executor.futures) > 0.9 * len(executor.futures)
