"""Refuses work that cannot fit in memory, before it has taken any."""

import contextlib
from pathlib import Path

from minrisk.core.errors import InputError

_SURELY_FITS = 1 << 28
#: Where Linux's control groups, in versions 2 and 1, tell a container its share.
_CONTAINER_LIMITS = (
    Path("/sys/fs/cgroup/memory.max"),
    Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"),
)


def machine_bytes() -> int:
    import psutil

    limits = [psutil.virtual_memory().total]
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):  # "max" is no limit
            limits.append(int(path.read_text()))
    return min(limits)


def fits_in_memory(n_bytes: float) -> bool:
    return n_bytes <= _SURELY_FITS or n_bytes <= machine_bytes()


def require_memory(n_bytes: float, what: str) -> None:
    """The estimate should err low, so that nothing is refused that would have fitted."""
    if not fits_in_memory(n_bytes):
        raise InputError(
            f"{what} would take at least {n_bytes / 1e9:,.1f} GB of memory, and this machine has "
            f"{machine_bytes() / 1e9:,.1f} GB."
        )
