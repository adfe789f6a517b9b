"""SciPy's LAPACK routines, in a form that kernels can call."""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.extending import get_cython_function_address, intrinsic

from minrisk.core.compiled.jit import inlined
from minrisk.core.typing import Array

_UPPER = np.uint8(ord("U"))  # in Fortran's order, which makes it the lower triangle in ours


@inlined
def factorise_in_place(lower: Array) -> bool:
    """Turn a matrix's lower triangle into its Cholesky factor. Return whether it has one."""
    return _dpotrf((_UPPER, len(lower), lower, len(lower))) == 0


@inlined
def solve_in_place(lower: Array, values: Array) -> None:
    """From that factor."""
    _dpotrs((_UPPER, len(lower), 1, lower, len(lower), values, len(lower)))


def _routine(name: str) -> Any:
    """It takes a tuple of the arguments but the last, which is the status that it returns."""
    # Code that calls a symbol can be cached on disk, and code that holds an address cannot.
    symbol = f"minrisk_{name}"
    binding.add_symbol(symbol, get_cython_function_address("scipy.linalg.cython_lapack", name))

    def declare(typing_context: Any, arguments: Any) -> Any:
        def emit(context: Any, code: Any, signature: Any, values: Any) -> Any:
            pointers = [
                _by_reference(context, code, kind, code.extract_value(values[0], i))
                for i, kind in enumerate(arguments)
            ]
            pointers.append(_by_reference(context, code, types.int32, ir.IntType(32)(0)))
            kind = ir.FunctionType(ir.VoidType(), [each.type for each in pointers])
            code.call(code.module.declare_intrinsic(symbol, fnty=kind), pointers)
            return code.load(pointers[-1])

        return types.int32(arguments), emit

    return intrinsic(declare)


def _by_reference(context: Any, code: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.Array):
        return context.make_array(kind)(context, code, value).data
    if kind != types.uint8:  # a size, and not a letter
        value = context.cast(code, value, kind, types.int32)
    with code.goto_entry_block():
        pointer = code.alloca(value.type)
    code.store(value, pointer)
    return pointer


_dpotrf, _dpotrs = _routine("dpotrf"), _routine("dpotrs")
