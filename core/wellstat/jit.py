"""How every numba kernel is compiled, and the two machine instructions that numba lacks."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile once and keep on disk. Without the GIL, plain threads scale and survive a fork."""
    compiled = njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # nowhere to write: each process then compiles for itself
        compiled.enable_caching()
    return cast(Function, compiled)


def inner(function: Function) -> Function:
    """A part of a kernel that allocates nothing, and so can skip counting references to arrays."""
    options: dict[str, Any] = {"error_model": "numpy", "forceinline": True, "_nrt": False}
    return cast(Function, njit(**options)(function))


def _popcount(context: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda _, builder, __, args: builder.ctpop(*args)


def _shift_pair(context: Any, high: Any, low: Any, count: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        word = args[0].type
        signature = ir.FunctionType(word, [word] * 3)
        return builder.call(builder.module.declare_intrinsic("llvm.fshr", [word], signature), args)

    return types.uint64(types.uint64, types.uint64, types.uint64), emit


popcount = cast(Callable[[Any], int], intrinsic(_popcount))
# The low word of (high, low) shifted right by count modulo 64.
shift_pair = cast(Callable[[Any, Any, Any], Any], intrinsic(_shift_pair))
