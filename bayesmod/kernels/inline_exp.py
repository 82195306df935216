"""An exponential that the compiler can vectorise, which a call into the C library is not.

It is accurate to a few units in the last place, and several times as fast in a loop.
"""

import math
from typing import Any

import numpy as np
import pytensor.scalar as ps
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from pytensor.graph.rewriting.basic import dfs_rewriter, node_rewriter
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key
from pytensor.tensor.elemwise import Elemwise

from bayesmod.kernels.jit import source_digest

_DOUBLE, _INTEGER = ir.DoubleType(), ir.IntType(64)
_TAYLOR = [1 / math.factorial(k) for k in range(13, 0, -1)]
_LN2, _LN2_REMAINDER = math.log(2), 2.3190468138462996e-17
# Adding this rounds to a whole number, which is then in the low bits.
_ROUNDER = 1.5 * 2**52


def _exponential(builder: Any, value: Any, minus_one: bool) -> Any:
    """exp(x) = 2^k exp(r), with k whole and |r| <= log(2) / 2."""
    kind = ir.FunctionType(_DOUBLE, [_DOUBLE] * 3)
    fused = cgutils.get_or_insert_function(builder.module, kind, "llvm.fma.f64")
    for comparison, bound in ((">", 710.0), ("<", -746.0)):
        beyond = builder.fcmp_ordered(comparison, value, _DOUBLE(bound))
        value = builder.select(beyond, _DOUBLE(bound), value)
    shifted = builder.call(fused, [value, _DOUBLE(1 / _LN2), _DOUBLE(_ROUNDER)])
    whole = builder.fsub(shifted, _DOUBLE(_ROUNDER))
    rest = builder.call(fused, [whole, _DOUBLE(-_LN2), value])
    rest = builder.call(fused, [whole, _DOUBLE(-_LN2_REMAINDER), rest])
    series = _DOUBLE(_TAYLOR[0])
    for coefficient in _TAYLOR[1:]:
        series = builder.call(fused, [series, rest, _DOUBLE(coefficient)])
    result = builder.call(fused, [series, rest, _DOUBLE(1.0)])
    # 2^k in two halves, so that overflow and underflow come out right.
    zero = _INTEGER(int(np.float64(_ROUNDER).view(np.int64)))
    power = builder.sub(builder.bitcast(shifted, _INTEGER), zero)
    half = builder.ashr(power, _INTEGER(1))
    for part in (half, builder.sub(power, half)):
        bits = builder.shl(builder.add(part, _INTEGER(1023)), _INTEGER(52))
        result = builder.fmul(result, builder.bitcast(bits, _DOUBLE))
    if not minus_one:
        return result
    near_zero = builder.fcmp_ordered("==", whole, _DOUBLE(0.0))
    return builder.select(near_zero, builder.fmul(series, rest), builder.fsub(result, _DOUBLE(1.0)))


class InlineExp(ps.UnaryScalarOp):
    name = "inline_exp"
    minus_one = False

    def impl(self, x: float) -> Any:
        return np.expm1(x) if self.minus_one else np.exp(x)

    def c_code(self, node: Any, name: str, inputs: Any, outputs: Any, sub: Any) -> str:
        """PyTensor fuses only what has C code."""
        return f"{outputs[0]} = {'expm1' if self.minus_one else 'exp'}({inputs[0]});"


class InlineExpm1(InlineExp):
    name = "inline_expm1"
    minus_one = True


@register_funcify_and_cache_key(InlineExp)
def _funcify(op: InlineExp, **_: Any) -> tuple[Any, str]:
    @intrinsic
    def emit(_: Any, x: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return _exponential(builder, arguments[0], op.minus_one)

        return types.float64(types.float64), generate

    def exp(x: float) -> Any:
        return emit(x)

    return numba_njit(exp, inline="always"), f"{op.name}_{source_digest()}"


_INLINE = {ps.Exp: Elemwise(InlineExp()), ps.Expm1: Elemwise(InlineExpm1())}


@node_rewriter([Elemwise])
def _use_inline_exp(graph: Any, node: Any) -> list[Any] | None:
    inline, value = _INLINE.get(type(node.op.scalar_op)), node.inputs[0]
    return [inline(value)] if inline and value.ndim and value.dtype == "float64" else None


use_inline_exp = dfs_rewriter(_use_inline_exp)
