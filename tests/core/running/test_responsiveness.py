import signal
import sys
import threading
import time

import numpy as np
import pytest
from helpers import full_tree

import minrisk as mr
from minrisk.core.running import progress
from minrisk.core.running.executor import run_tasks


@pytest.fixture
def ctrl_c_raises():
    # A shell starts its background jobs with SIGINT ignored, and Python leaves it so.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


@pytest.mark.usefixtures("ctrl_c_raises")
@pytest.mark.skipif(sys.platform == "win32", reason="needs pthread_kill")
@pytest.mark.parametrize(
    "model",
    [
        full_tree(n_jobs=1),
        mr.ForestClassifier(2000),
        mr.SVMClassifier(C=1),
        mr.KernelRegressor(exact=True, degree=1),
    ],
)
def test_ctrl_c_lands_at_once_and_stops_the_workers(model):
    # Alternating labels make a tree as deep as it has rows, which is slow.
    X, y = np.arange(100_000.0)[:, None], np.arange(100_000) % 2
    model.fit(X[:3000], y[:3000])  # enough to compile what a large fit uses
    threading.Timer(0.5, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
    started = time.perf_counter()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert time.perf_counter() - started < 1.5
    time.sleep(0.5)
    used = time.process_time()
    time.sleep(0.3)
    assert time.process_time() - used < 0.1


def test_a_tasks_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        run_tasks(lambda k: 1 / k, [1, 0, 2], n_jobs=2, work=1e9, label="Dividing")


@pytest.mark.parametrize(
    ("is_watched", "quiet_seconds", "is_shown"),
    [(True, 0.01, True), (False, 0.01, False), (True, 60, False)],
)
def test_only_the_outermost_of_long_watched_jobs_shows_a_bar(
    is_watched, quiet_seconds, is_shown, monkeypatch, capsys
):
    monkeypatch.setattr(progress, "is_watched", lambda: is_watched)
    monkeypatch.setattr(progress, "_QUIET_SECONDS", quiet_seconds)
    with progress.progress("Outer", 2):
        run_tasks(time.sleep, [0.3, 0.3], n_jobs=2, work=1e9, label="Inner")
    out, err = capsys.readouterr()
    assert (out, "Outer" in err, "Inner" in err) == ("", is_shown, False)


def test_a_job_that_catches_an_inner_ones_error_goes_on():
    def outer(task):
        with pytest.raises(ZeroDivisionError):
            run_tasks(lambda divisor: 1 / divisor, [1, 0], n_jobs=2, work=1e9, label="")
        return task

    assert run_tasks(outer, range(4), n_jobs=2, work=1e9, label="") == [0, 1, 2, 3]
