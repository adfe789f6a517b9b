"""Refuses work that cannot fit in memory, before it has taken any."""

from minrisk.core.errors import InputError

_SURELY_FITS = 1 << 28


def machine_bytes() -> int:
    import psutil

    return psutil.virtual_memory().total


def require_memory(n_bytes: float, what: str) -> None:
    """The estimate should err low, so that nothing is refused that would have fitted."""
    if n_bytes > _SURELY_FITS and n_bytes > (total := machine_bytes()):
        raise InputError(
            f"{what} would take at least {n_bytes / 1e9:,.1f} GB of memory, and this machine has "
            f"{total / 1e9:,.1f} GB."
        )
