import contextlib

import numba
import pytest

import minrisk as mr
from minrisk.assess.compiling import ahead
from minrisk.assess.compiling.warm_up_fits import FAMILIES
from minrisk.assess.method_registry import METHODS

METHODS_IN_ORDER = ["boosting", "svm", "knn", "tree", "ridge", "baseline"]


def compile_something():
    numba.njit(lambda: 0)()


@pytest.fixture
def started(monkeypatch, tmp_path):
    """The arguments of the processes that would now be running, on an empty cache and 3 cores."""
    alive = []

    @contextlib.contextmanager
    def running(module, arguments):
        alive.append(arguments)
        try:
            yield
        finally:
            alive.remove(arguments)

    monkeypatch.setattr(ahead, "running", running)
    monkeypatch.setattr(ahead, "is_cached", lambda kernel: False)
    monkeypatch.setattr(ahead, "cache_folder", lambda kernel: tmp_path)
    monkeypatch.setattr(ahead, "count_processes", lambda n_jobs: n_jobs or 3)
    return alive


def test_others_start_from_the_far_end_once_this_process_compiles(started):
    with ahead.compiling_ahead(METHODS_IN_ORDER, 7, None):
        assert started == []
        compile_something()
        compile_something()
        assert started == [["3", "ridge", "knn"], ["3", "tree", "svm"]]
    assert started == []


@pytest.mark.parametrize("error", [KeyboardInterrupt, ValueError])
def test_an_error_ends_them(started, error):
    def fail():
        with ahead.compiling_ahead(METHODS_IN_ORDER, 2, 2):
            compile_something()
            assert len(started) == 1
            raise error

    with pytest.raises(error):
        fail()
    assert started == []


@pytest.mark.parametrize(
    ("name", "answer"), [("is_cached", True), ("cache_folder", None), ("count_processes", 1)]
)
def test_none_starts_on_a_warm_or_unwritable_cache_or_one_core(started, monkeypatch, name, answer):
    monkeypatch.setattr(ahead, name, lambda _: answer)
    with ahead.compiling_ahead(METHODS_IN_ORDER, 2, None):
        compile_something()
        assert started == []


def test_only_one_of_the_comparisons_that_share_a_cache_starts_any(started):
    with (
        ahead.compiling_ahead(METHODS_IN_ORDER, 2, None),
        ahead.compiling_ahead(METHODS_IN_ORDER, 2, None),
    ):
        compile_something()
        assert len(started) == 2


def test_a_process_that_cannot_start_is_no_error(started, monkeypatch):
    attempts = []

    def refuse(*arguments):
        attempts.append(arguments)
        raise OSError

    monkeypatch.setattr(ahead, "running", refuse)
    with ahead.compiling_ahead(METHODS_IN_ORDER, 2, None):
        compile_something()
    assert len(attempts) == 1


def test_a_comparison_passes_on_its_methods_and_n_jobs(started, monkeypatch, penguins):
    seen, fit = [], mr.BaselineClassifier._fit

    def compile_and_fit(self, data):
        compile_something()
        seen.append(list(started))
        fit(self, data)

    monkeypatch.setattr(mr.BaselineClassifier, "_fit", compile_and_fit)
    mr.compare(*penguins, methods=["baseline", "ridge", "tree"], cv=2, repeats=1, n_jobs=2)
    assert [["3", "ridge"]] in seen
    assert started == []


def test_every_method_with_kernels_of_its_own_is_in_a_family():
    listed = {name for family in FAMILIES.values() for name in family.methods}
    others = {name for name in METHODS if not name.endswith("-log")} ^ listed
    assert others == {"baseline", "average", "blend", "zero-one-linear"}
