"""How every kernel is compiled, and the digest that tells a cache when one has changed."""

from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, cast

import numba


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile without fastmath, under which fresh and cached code round differently."""
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inner[F: Callable[..., Any]](function: F) -> F:
    """Compile a helper that only kernels call, which spares it the slow Python wrappers."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(F, numba.njit(error_model="numpy", forceinline=True, **options)(function))


@cache
def source_digest() -> str:
    # The interpreter is the one file here that leaves no trace in compiled code.
    sources = sorted(
        {*Path(__file__).parent.rglob("*.py")} - {Path(__file__).with_name("interpret.py")}
    )
    return sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
