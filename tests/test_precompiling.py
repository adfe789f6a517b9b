import subprocess
import sys

import pytest

import minrisk as mr
from minrisk import precompiling

# In a new process, as other tests load kernels into this one.
SCRIPT = """
import sys
from numba.extending import is_jitted
from minrisk.cli import main

def signatures():
    values = (value for name, module in [*sys.modules.items()] if name.startswith("minrisk.")
              for value in vars(module).values())
    return {(f.py_func, types) for f in values if is_jitted(f) for types in f.signatures}

def run(*arguments):
    try:
        main([*arguments])
    except SystemExit as end:
        assert not end.code

run("compile", "--n-jobs", "1")
before = signatures()
run("compare", sys.argv[1], "--target", "species", "--repeats", "1", "--folds", "2",
    "--save", "model", "--report", "report.html")
run("predict", "model", sys.argv[1], "--reasons", "2")
assert len(before) > 50
assert signatures() == before, signatures() - before
"""


def test_after_compile_a_comparison_its_report_and_reasons_need_no_new_kernel(
    penguins_file, tmp_path
):
    command = [sys.executable, "-c", SCRIPT, penguins_file]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("The compiled code is in ")


def test_with_nowhere_to_write_it_says_so(monkeypatch):
    monkeypatch.setattr(precompiling, "cache_folder", lambda kernel: None)
    with pytest.raises(mr.InputError, match="NUMBA_CACHE_DIR"):
        mr.compile()
