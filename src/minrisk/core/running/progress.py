"""Progress bars and notes for a person who is watching, and nothing otherwise."""

import contextlib
import contextvars
import functools
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any

_QUIET_SECONDS = 2.0
_REDRAW_SECONDS = 0.2

_inside_a_job = contextvars.ContextVar("inside_a_job", default=False)


def is_watched() -> bool:
    """Whether standard error is a terminal or a notebook."""
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


@functools.cache
def announce_compilation() -> None:
    if is_watched():
        print("minrisk is compiling for this machine; later runs start at once.", file=sys.stderr)


class Progress:
    """The count of a job's finished steps."""

    def __init__(self, label: str, total: int) -> None:
        self.label, self.total, self.done = label, total, 0

    def draw_until(self, finished: threading.Event) -> None:
        started = time.time()
        if finished.wait(_QUIET_SECONDS):
            return
        from tqdm import tqdm

        layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}"
        bar: Any = tqdm(desc=self.label, total=self.total, leave=False, bar_format=layout)
        with bar:
            bar.start_t = started
            while not finished.wait(_REDRAW_SECONDS):
                bar.n = self.done
                bar.refresh()


@contextlib.contextmanager
def progress(label: str, total: int, is_brief: bool = False) -> Iterator[Progress]:
    """Show a bar once the block has run for two seconds. Of nested jobs, the outermost shows."""
    job = Progress(label, total)
    if is_brief or _inside_a_job.get() or not is_watched():
        yield job
        return
    finished = threading.Event()
    painter = threading.Thread(target=job.draw_until, args=(finished,), daemon=True)
    painter.start()
    try:
        with _inside_a_job.set(True):
            yield job
    finally:
        finished.set()
        painter.join()
