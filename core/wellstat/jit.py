"""How every numba kernel is compiled and cached, and the two instructions that numba lacks."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from llvmlite import ir
from numba import njit, types
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])

_ROOT = Path(__file__).parent.parent
_IMPORT = re.compile(r"^from (wellstat[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile once and keep on disk. Without the GIL, plain threads scale and survive a fork."""
    compiled: Any = njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # nowhere to write: each process then compiles for itself
        kept = compiled._cache = FunctionCache(function)  # type: ignore[no-untyped-call]
        # Numba's own stamp is of the kernel's file alone. A kernel also holds the functions, types
        # and constants that it imports, so an upgrade could run or unpickle their old versions.
        name = f"{kept._impl.filename_base}.{_source_digest(function.__module__)[:12]}"
        stamp = kept._cache_file._source_stamp
        kept._cache_file = IndexDataCacheFile(kept.cache_path, name, stamp)  # type: ignore[no-untyped-call]
    return cast(Function, compiled)


@cache
def _source_digest(module: str) -> str:
    """Of this module and all that it imports from the package, directly or not."""
    reached, waiting = set(), [module]
    while waiting:
        if (name := waiting.pop()) not in reached:
            reached.add(name)
            waiting += _imported(name)
    return hashlib.sha256("".join(map(_source, sorted(reached))).encode()).hexdigest()


@cache
def _imported(module: str) -> list[str]:
    """Every name that may be a module; one that is not has no source."""
    found = []
    for parent, names in _IMPORT.findall(_source(module)):
        found += [parent, *(f"{parent}.{name}" for name in re.findall(r"\w+", names))]
    return found


@cache
def _source(module: str) -> str:
    path = _ROOT.joinpath(*module.split(".")).with_suffix(".py")
    return path.read_text("utf-8") if path.is_file() else ""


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
