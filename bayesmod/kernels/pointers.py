"""Raw addresses in numba: how compiled pieces call each other without the GIL or a recompile."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

_doubles = types.CPointer(types.float64)

# status = density(dimensions, point, gradient, log_density, table). The signature is nutpie's.
# A function that raises returns 0, after numba has printed the exception.
DENSITY_SIGNATURE = types.int64(types.uint64, _doubles, _doubles, _doubles, types.voidptr)
RAISED, FINITE, NOT_FINITE = range(3)


@intrinsic
def pointer(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], ir.IntType(8).as_pointer())

    return types.voidptr(types.int64), generate


@intrinsic
def address_of(_: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ptrtoint(arguments[0], ir.IntType(64))

    return types.int64(target), generate


@intrinsic
def call_density(
    _: Any, function: Any, dimensions: Any, point: Any, gradient: Any, value: Any, table: Any
) -> Any:
    """Call a function of DENSITY_SIGNATURE. Every pointer is given as an integer address."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        byte_pointer = ir.IntType(8).as_pointer()
        kind = ir.FunctionType(ir.IntType(64), [ir.IntType(64), *[byte_pointer] * 4])
        pointers = [builder.inttoptr(address, byte_pointer) for address in arguments[2:]]
        callee = builder.inttoptr(arguments[0], kind.as_pointer())
        return builder.call(callee, [arguments[1], *pointers])

    return types.int64(*[types.int64] * 6), generate
