import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import numpy as np
import pytest
from helpers import forest, mixed_table

import minrisk as mr
from minrisk.core.compiled.jit import inlined_or_python
from minrisk.trees.growing.grower import grow_trees
from minrisk.trees.stored.leaf_finding import predict_block

CALLER = """from minrisk.core.compiled.jit import kernel
from minrisk.callee import value
@kernel
def answer():
    return value()
"""
CALLEE = """from minrisk.core.compiled.jit import inlined
@inlined
def value():
    return {}
"""
RUN = "from minrisk.caller import answer; print(answer(), sum(answer.stats.cache_hits.values()))"


@pytest.fixture
def package(tmp_path):
    """A copy of the core, with a kernel whose callee is in another file."""
    folder = tmp_path / "minrisk"
    core = Path(mr.__file__).parent / "core"
    shutil.copytree(core, folder / "core", ignore=shutil.ignore_patterns("__pycache__"))
    for name, text in {"__init__": "", "caller": CALLER, "callee": CALLEE.format(1)}.items():
        (folder / f"{name}.py").write_text(text)
    return folder


def run(package, **variables):
    environment = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}
    done = subprocess.run(
        [sys.executable, "-B", "-c", RUN], cwd=package.parent, env=environment | variables,
        capture_output=True, text=True, check=True,
    )  # fmt: skip
    assert done.stderr == ""
    return done.stdout.split()


def test_the_cache_is_used_until_a_callee_changes(package):
    assert [run(package), run(package)] == [["1", "0"], ["1", "1"]]
    (package / "callee.py").write_text(CALLEE.format(2))
    assert run(package) == ["2", "0"]
    assert len(list(package.rglob("*.nbi"))) == 1


def test_a_change_to_an_unrelated_kernel_keeps_the_cache(package):
    run(package)
    (package / "stranger.py").write_text(CALLEE.format(2))
    assert run(package) == ["1", "1"]


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
def test_a_cut_off_cache_file_is_replaced(package, ending):
    run(package)
    [path] = package.rglob(f"*.{ending}")
    path.write_bytes(path.read_bytes()[:40])
    assert [run(package), run(package)] == [["1", "0"], ["1", "1"]]


def test_processors_that_fill_one_cache_share_no_file(package):
    """Neither sees the other's files as it writes, as when both do so at once."""
    files = {}
    for processor in {}, {"NUMBA_CPU_NAME": "generic"}:
        run(package, **processor)
        for path in package.rglob("*.nb[ic]"):
            assert path not in files
            files[path] = path.read_bytes()
            path.unlink()
    for path, data in files.items():
        path.write_bytes(data)
    assert [run(package), run(package, NUMBA_CPU_NAME="generic")] == [["1", "1"]] * 2


def test_signatures_share_no_file(package):
    (package / "caller.py").write_text(CALLER.replace("answer()", "answer(x=0)") + "answer(0.5)")
    assert [run(package), run(package)] == [["1", "0"], ["1", "2"]]
    assert len(list(package.rglob("*.nbi"))) == 2


def test_disabling_the_compiler_gives_one_message(penguins_file):
    done = subprocess.run(
        [sys.executable, "-m", "minrisk", "compare", penguins_file, "--target", "species"],
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, capture_output=True, text=True,
    )  # fmt: skip
    assert done.returncode == 2
    assert done.stderr.startswith("Error: minrisk cannot run with NUMBA_DISABLE_JIT set")


def test_no_cache_folder_is_needed(package):
    blocker = package / "__pycache__"  # a file in a folder's way stops even root
    blocker.write_text("")
    assert run(package, HOME=str(blocker), XDG_CACHE_HOME=str(blocker)) == ["1", "0"]


def test_no_type_layout_or_flag_of_the_input_compiles_again():
    X, y = np.random.default_rng(0).integers(0, 9, (40, 4)), np.arange(40) % 3
    frozen = X.astype(float)
    frozen.flags.writeable = False
    forest().fit(X, y).predict(X)
    before = len(predict_block.signatures)
    for table in (
        X.astype(np.float32),
        X.astype(np.int8),
        np.asfortranarray(frozen),
        frozen,
        frozen[:, ::2],
    ):
        for model in (forest(0), forest(oob_score=True), mr.TreeClassifier(), mr.TreeRegressor()):
            model.fit(table, y, np.linspace(1, 2, 40), groups=np.arange(40) // 2).predict(table[:1])
    assert len(grow_trees.signatures) == 1
    assert len(predict_block.signatures) == before


@inlined_or_python
def halves(word):
    return word >> 32, word & 0xFFFFFFFF


def test_a_helper_can_serve_both_kernels_and_arrays():
    assert numba.njit(lambda word: halves(word))(3 << 32 | 5) == (3, 5)
    assert np.array_equal(halves(np.array([3 << 32 | 5, 7])), [[3, 0], [5, 7]])


def test_one_model_shared_by_threads():
    X, y = mixed_table(0, 3000)
    model = forest().fit(X, y)
    with ThreadPoolExecutor(4) as pool:
        assert all(np.array_equal(p, model.predict(X)) for p in pool.map(model.predict, [X] * 4))
