"""Every use of what Numba does not document. A new Numba may break this file, and no other.

| Use | Why |
|---|---|
| no reference counts | with them, a forest takes about five times as long to fit |
| loops as written | LLVM's remainder loops slow short loops down, and take long to compile |
| no machine code for helpers | each caller has its own copy, so theirs would never run |
| a disk cache of our own | Numba's misses edits to a callee, and two processes can corrupt it |

`tests/core/compiled/test_numba_internals.py` has a test for each thing that they rely on.
"""

import contextlib
import functools
import gc
import hashlib
import re
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba.core import event
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.compiler import Compiler

from minrisk.core.running.progress import announce_compilation

_OBJECTS_BETWEEN_COLLECTIONS = 500_000


class _LoopsAsWritten(Compiler):
    """Stops LLVM from unrolling or vectorising loops of unknown length.

    Ours are mostly short, and each remainder loop that it adds is one more mispredicted branch and
    more to compile. A loop that gains from vectors says so, with `minrisk.core.compiled.simd`.
    """

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        library = self.state.library = self.state.targetctx.codegen().create_library("minrisk")
        library.enable_object_caching()
        add_module = library.add_ir_module
        library.add_ir_module = lambda module: add_module(self._mark_loops(module))
        if self.state.flags.no_cpython_wrapper:
            _only_for_linking(library)

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        """At its usual rate, collecting garbage takes a sixth of the time to compile."""
        usual = gc.get_threshold()
        gc.set_threshold(usual[0] and max(usual[0], _OBJECTS_BETWEEN_COLLECTIONS))
        try:
            return super().compile_extra(function)
        finally:
            gc.set_threshold(*usual)

    @staticmethod
    def _mark_loops(module: ir.Module) -> ir.Module:
        hints = [
            module.add_metadata(["llvm.loop.unroll.runtime.disable"]),
            module.add_metadata(["llvm.loop.isvectorized", ir.IntType(32)(1)]),
        ]
        loop = module.add_metadata(hints)
        loop.operands = (loop, *hints)  # a loop's description starts with itself
        for function in module.functions:
            for block in function.blocks:
                if isinstance(block.terminator, ir.Branch | ir.ConditionalBranch):
                    block.terminator.set_metadata("llvm.loop", loop)
        return module


def _only_for_linking(library: Any) -> None:
    """Set the optimised code aside for callers, and tell LLVM to emit none of it here."""
    optimise = library._optimize_final_module

    def optimise_and_set_aside() -> None:
        optimise()
        library._shared_module = shared = library._final_module.clone()
        for own, copy in zip(library._final_module.functions, shared.functions, strict=True):
            if not own.is_declaration:
                if own.linkage.name == "external":
                    copy.linkage = "linkonce_odr"
                own.linkage = "available_externally"

    library._optimize_final_module = optimise_and_set_aside


#: Options for `numba.njit`.
NO_REFERENCE_COUNTS = {"_nrt": False}
LOOPS_AS_WRITTEN = {"pipeline_class": _LoopsAsWritten}


def cached_on_disk(dispatcher: Any) -> Any:
    # With no writable folder Numba raises; the kernel is then compiled in each process.
    with contextlib.suppress(RuntimeError):
        dispatcher._cache = _KernelCache(dispatcher.py_func)
    return dispatcher


def cache_folder(kernel: Any) -> str | None:
    """None if no folder could be written."""
    return kernel._cache.cache_path if isinstance(kernel._cache, _KernelCache) else None


def is_cached(kernel: Any) -> bool:
    """For any signature and processor, so this is only a hint."""
    return cache_folder(kernel) is not None and kernel._cache._cache_file.has_current_code()


@contextlib.contextmanager
def on_first_compilation(action: Callable[[], None]) -> Iterator[None]:
    """Act once, if any thread compiles during the block. Loading from the cache does not count."""
    waiting, lock = [action], threading.Lock()

    class Listener(event.Listener):
        def on_start(self, event: Any) -> None:
            with lock:
                if waiting:
                    waiting.pop()()

        def on_end(self, event: Any) -> None:
            pass

    try:
        with event.install_listener("numba:compile", Listener()):
            yield
    finally:
        with lock:  # an abandoned thread may be acting, or about to
            waiting.clear()


@functools.cache
def _source_digest(module: str) -> str:
    """Hash the compiled files that a module draws on: Numba notices no change in a callee's."""
    sources: dict[Path, bytes] = {}
    waiting = [module]
    while waiting:
        for path, source in _compiled_sources(waiting.pop()).items():
            if path not in sources:
                sources[path] = source
                waiting += re.findall(r"from (minrisk[\w.]+) import", source.decode())
    return hashlib.sha256(b"".join(sources[path] for path in sorted(sources))).hexdigest()[:16]


@functools.cache
def _compiled_sources(name: str) -> dict[Path, bytes]:
    """The module of that name, or the package's modules, so far as they hold compiled code."""
    place = Path(__file__).parents[3].joinpath(*name.split("."))
    paths = [*place.glob("*.py"), *place.parent.glob(f"{place.name}.py")]
    sources = {path: path.read_bytes() for path in paths}
    return {path: text for path, text in sources.items() if b"minrisk.core.compiled.jit" in text}


class _FilesByKey:
    """Gives each processor and signature an index of its own.

    Numba numbers the entries of a shared index without a lock. Two processes can take one number,
    and one of them then runs code that was compiled for the other's processor or types.
    """

    def __init__(self, folder: str, function: Callable[..., Any], place: str) -> None:
        self._folder, self._module, self._place = folder, function.__module__, place
        self._stem = f"{function.__module__}.{function.__name__}"

    def _files(self, key: Any) -> IndexDataCacheFile:
        variant = repr((key, self._place, numba.__version__, numba.config.BOUNDSCHECK))
        digest = hashlib.sha256(variant.encode()).hexdigest()[:16]
        sources = _source_digest(self._module)
        return IndexDataCacheFile(self._folder, f"{self._stem}-{sources}-{digest}", sources)

    def load(self, key: Any) -> Any:
        return self._files(key).load(key)

    def save(self, key: Any, data: Any) -> None:
        files = self._files(key)
        files.flush()  # its index may be cut off
        files.save(key, data)
        for path in self._paths():
            if _source_digest(self._module) not in path.name:
                path.unlink()

    def has_current_code(self) -> bool:
        current = f"{self._stem}-{_source_digest(self._module)}-*.nbc"
        return any(Path(self._folder).glob(current))

    def flush(self) -> None:
        for path in self._paths():
            path.unlink()

    def _paths(self) -> list[Path]:
        return list(Path(self._folder).glob(f"{self._stem}-*.nb[ic]"))


class _KernelCache(FunctionCache):
    """A disk cache that is never stale, and whose failures cost time but nothing else."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _FilesByKey(self.cache_path, function, self._impl.filename_base)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            # Numba's own would first import its whole compiler, for a runtime that we do not use.
            compiled = self._load_overload(sig, target_context)
        except Exception:  # a cut-off pickle can raise almost anything
            compiled = None
        if compiled is None:
            announce_compilation()
        return compiled

    def save_overload(self, sig: Any, data: Any) -> None:
        # Ctrl-C inside LLVM can leave Numba with nothing to save, which is its RuntimeError.
        with contextlib.suppress(OSError, RuntimeError):
            super().save_overload(sig, data)
