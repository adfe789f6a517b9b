import math
import threading
import time
import weakref

import pytest

from minrisk.core.running.executor import count_free_threads, run_side_by_side, run_tasks


def in_parts(function, n_parts=2):
    return run_tasks(function, range(n_parts), n_jobs=2, work=math.inf, label="")


def side_by_side(function, tasks, n_cells=1):
    return run_side_by_side(function, tasks, n_jobs=2, n_cells=n_cells, label="")


class Crowd:
    """Notes the most threads that are inside `work` at once."""

    def __init__(self):
        self.inside, self.most = set(), 0

    def work(self, number):
        self.inside.add(threading.get_ident())
        self.most = max(self.most, len(self.inside))
        time.sleep(0.005)
        self.inside.discard(threading.get_ident())
        return number


def test_fits_and_their_parts_take_no_more_threads_than_asked():
    crowd = Crowd()
    found = side_by_side(lambda n_parts: sum(in_parts(crowd.work, n_parts)), [4, 5, 6])
    assert found == [6, 10, 15]
    assert crowd.most <= 2


def test_a_thread_with_no_fit_left_helps_another():
    both = threading.Barrier(2, timeout=10)
    found = side_by_side(lambda n_parts: in_parts(lambda _: both.wait(), n_parts), [2, 0])
    assert sorted(found[0]) == [0, 1]


def test_no_thread_is_free_while_each_has_a_fit():
    both = threading.Barrier(2, timeout=10)

    def count(_):
        time.sleep(0.05)  # until both have been handed out
        n_free = count_free_threads(2)
        both.wait()
        return n_free

    assert side_by_side(count, [0, 1]) == [1, 1]
    assert count_free_threads(2) == 2


def test_fits_to_a_huge_table_take_turns_and_share_their_parts():
    crowd, both = Crowd(), threading.Barrier(2, timeout=10)

    def fit(number):
        in_parts(lambda _: both.wait())
        return crowd.work(number)

    assert side_by_side(fit, range(3), n_cells=10**9) == [0, 1, 2]
    assert crowd.most == 1


def test_finished_parts_are_freed_while_every_thread_is_busy():
    both = threading.Barrier(2, timeout=10)

    def is_freed(_):
        both.wait()
        crowd = Crowd()
        reference = weakref.ref(crowd)
        in_parts(crowd.work)
        del crowd
        is_gone = reference() is None
        both.wait()
        return is_gone

    assert side_by_side(is_freed, [0, 1]) == [True, True]


def test_an_error_in_a_part_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        side_by_side(lambda _: in_parts(lambda part: 1 / part), [0, 1])
