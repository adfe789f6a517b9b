"""While a comparison compiles one family, other processes put the rest in the cache.

Nothing waits for them, or depends on them: a kernel that is not there in time is compiled here.
"""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from minrisk.assess.compiling.warm_up_fits import FAMILIES, fit_examples
from minrisk.core.compiled.numba_internals import cache_folder, is_cached, on_first_compilation
from minrisk.core.running.processes import count_processes, end_with_parent, running


@contextlib.contextmanager
def compiling_ahead(methods: Sequence[str], n_classes: int, n_jobs: int | None) -> Iterator[None]:
    """`methods` are in the order in which the block first fits them."""
    with contextlib.ExitStack() as processes:

        def start() -> None:
            # The lock is taken, or there is no room for a file or a process.
            with contextlib.suppress(OSError, NotImplementedError):
                _start(processes, methods, n_classes, n_jobs)

        with on_first_compilation(start):
            yield


def _start(
    processes: contextlib.ExitStack, methods: Sequence[str], n_classes: int, n_jobs: int | None
) -> None:
    from filelock import FileLock

    owners = {method: family for family in FAMILIES.values() for method in family.methods}
    needed = dict.fromkeys(owners[name] for name in methods if name in owners)
    # The first is left to this process, and the others start from the far end.
    waiting = [family for family in needed if not is_cached(family.main_kernel)][:0:-1]
    n_others = min(count_processes(n_jobs) - 1, len(waiting))
    if not n_others or (folder := cache_folder(FAMILIES["trees"].main_kernel)) is None:
        return
    # Of the programs that share a cache, only one starts processes.
    lock = FileLock(Path(folder, "compiling.lock"), blocking=False, thread_local=False)
    processes.enter_context(lock)
    for first in range(n_others):
        share = [name for family in waiting[first::n_others] for name in family.methods]
        arguments = [str(min(n_classes, 3)), *(name for name in share if name in methods)]
        processes.enter_context(running(__name__, arguments))


if __name__ == "__main__":
    end_with_parent()
    fit_examples(sys.argv[2:], int(sys.argv[1]))
