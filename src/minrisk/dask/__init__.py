"""Fitting and scoring a Dask DataFrame that is never gathered. It needs `minrisk[dask]`."""

from minrisk.dask.frames import fit, predict

__all__ = ["fit", "predict"]
