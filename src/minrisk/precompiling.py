"""Fills the cache of compiled code before it is needed."""

import contextlib
import os
import subprocess
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from minrisk.assess.bootstrap.resampling import bootstrap
from minrisk.assess.comparison.comparing import compare
from minrisk.assess.compiling.warm_up_fits import FAMILIES, example, fit_examples
from minrisk.boosting.estimators import BoostingRegressor
from minrisk.core.compiled.numba_internals import cache_folder, is_cached
from minrisk.core.errors import require
from minrisk.core.running.processes import count_processes, end_with_parent, running
from minrisk.core.running.progress import progress
from minrisk.forests.estimators import ForestRegressor
from minrisk.interpret.explanation import explain
from minrisk.linear.logistic import LogisticRegression
from minrisk.smoothers.densities.kernel_density import KernelDensity
from minrisk.smoothers.kernels.estimators import KernelRegressor
from minrisk.smoothers.neighbours.estimators import KNNRegressor
from minrisk.svm.estimators import SVMClassifier

_WAKING_SECONDS = 0.1


def compile(n_jobs: int | None = None) -> Path:
    """Compile every family of methods now, so that no later run waits for it.

    Without this, each is compiled when it is first used. The code is for this kind of processor.

    Parameters
    ----------
    n_jobs : int, optional
        The most processes to use. By default, one for each core.

    Returns
    -------
    pathlib.Path
        The folder that holds the cache, which `NUMBA_CACHE_DIR` can choose.

    Examples
    --------
    >>> import minrisk as mr
    >>> mr.compile(n_jobs=1).is_dir()
    True
    """
    folders = [cache_folder(family.main_kernel) for family in FAMILIES.values()]
    require(all(folders), "No folder can hold the cache. Set NUMBA_CACHE_DIR to a writable one.")
    cold = [name for name, family in FAMILIES.items() if not is_cached(family.main_kernel)]
    n_processes = max(1, min(count_processes(n_jobs), len(cold)))
    own, *shares = (cold[first::n_processes] for first in range(n_processes))
    with progress("Compiling", len(FAMILIES) + 1) as job, contextlib.ExitStack() as stack:
        others = [stack.enter_context(running(__name__, share)) for share in shares]
        for name in own:
            _compile_family(name)
            job.done += 1
        for process in others:
            while process.returncode is None:  # Ctrl-C may not end an untimed wait
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(_WAKING_SECONDS)
        # This only loads what the others compiled. If one failed, it shows why.
        for name in (name for name in FAMILIES if name not in own):
            _compile_family(name)
            job.done += 1
        with warnings.catch_warnings(action="ignore"):
            compare(*example(2), methods=["baseline", "tree"], repeats=1, n_jobs=1)
            bootstrap(np.mean, example(0)[1], n_resamples=100)
    folder = Path(os.path.commonpath([*filter(None, folders)]))
    is_saved = all(is_cached(family.main_kernel) for family in FAMILIES.values())
    require(is_saved, f"Compiled code could not be saved in {folder}. Is the disk full?")
    return folder


def _compile_family(name: str) -> None:
    with warnings.catch_warnings(action="ignore"):  # they would be about made-up tables
        for n_classes in (0, 2, 3):
            fit_examples(FAMILIES[name].methods, n_classes)
        if name in _OTHER_USES:
            _OTHER_USES[name]()


def _trees() -> None:
    X, y = example(0)
    forest = ForestRegressor(5).fit(X, y)
    explain(forest, X)
    explain(forest, X, background=X)


def _boosting() -> None:
    X, y = example(0, 2000)
    X = X.drop("category")
    BoostingRegressor(loss="absolute", n_estimators=20).fit(X, y).predict(X)


def _linear() -> None:
    X, y = example(2)
    LogisticRegression().fit(X.with_columns(aliased=X["number"]), y)
    LogisticRegression(penalty="l1", C=1).fit(X, y)
    LogisticRegression(penalty="l1", C=1).fit(_wide_and_sparse(len(y)), y)


def _kernels() -> None:
    X, y = example(0)
    KernelRegressor(degree=1).fit(X, y).predict(X)
    X, y = example(0, 5000)
    KernelRegressor().fit(X.select("number"), y)
    KernelDensity().fit(X.select("long tail")).score_samples(X.select("long tail"))


def _neighbours() -> None:
    X, y = example(0)
    KNNRegressor().fit(X, y).kneighbors(X)


def _svm() -> None:
    X, y = example(2)
    SVMClassifier(kernel="poly", C=1).fit(X, y).predict(X)
    SVMClassifier(C=1).fit(*example(2, 3000))
    y = example(2, 1500)[1]
    SVMClassifier(kernel="linear", C=1).fit(_wide_and_sparse(len(y)), y)


def _wide_and_sparse(n_rows: int) -> Any:
    return sparse.random_array((n_rows, 1100), density=0.01, format="csr", random_state=0)


#: What a family's default fits to a small table do not reach.
_OTHER_USES = {
    "trees": _trees,
    "boosting": _boosting,
    "linear": _linear,
    "kernels": _kernels,
    "neighbours": _neighbours,
    "svm": _svm,
}

if __name__ == "__main__":
    end_with_parent()
    for _name in sys.argv[1:]:
        _compile_family(_name)
