"""A key under which a graph's machine code can be found without optimising the graph."""

import io
import pickle
from collections.abc import Sequence
from hashlib import sha256
from types import FunctionType
from typing import Any

import numba
import numpy as np
import pymc
import pytensor
from pytensor.graph import Constant, Variable
from pytensor.graph.traversal import toposort
from pytensor.tensor.elemwise import Elemwise

from bayesmod.arrays import Tensor
from bayesmod.kernels.jit import source_digest

_VERSIONED = ("pytensor", "pymc", "numpy", "builtins", "bayesmod.kernels")


class _Unversioned(Exception):
    """The graph holds code that could change without the key changing."""


class _Writer(pickle.Pickler):
    """Writes Ops and constants as bytes to be hashed. Nothing reads them back."""

    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, type | FunctionType) and not item.__module__.startswith(_VERSIONED):
            raise _Unversioned
        if isinstance(item, Elemwise):
            return tuple, (("Elemwise", item.scalar_op, dict(item.inplace_pattern)),)
        if isinstance(item, np.ndarray):
            return tuple, ((item.dtype.str, item.shape, item.tobytes()),)
        return NotImplemented


def _describe(inputs: Sequence[Variable], outputs: Sequence[Variable]) -> list[Any]:
    numbers = {variable: index for index, variable in enumerate(inputs)}

    def refer(variable: Variable) -> Any:
        if isinstance(variable, Constant):
            return repr(variable.type), variable.data
        return numbers[variable]

    description: list[Any] = [repr(variable.type) for variable in inputs]
    for node in toposort(outputs, blockers=inputs):
        description.append((node.op, [refer(variable) for variable in node.inputs]))
        for variable in node.outputs:
            numbers[variable] = len(numbers)
    return [*description, [refer(variable) for variable in outputs]]


def fingerprint(inputs: Sequence[Tensor], output: Tensor) -> str | None:
    """Equal only for graphs that compute the same. None if users' own Ops are inside."""
    versions = (pytensor.__version__, pymc.__version__, numba.__version__, source_digest())
    stream = io.BytesIO()
    writer = _Writer(stream)
    writer.fast = True  # No back-references, which would depend on object identity.
    try:
        writer.dump((versions, _describe(inputs, [output])))
    except (
        _Unversioned,
        pickle.PicklingError,
        AttributeError,
        TypeError,
        ValueError,
        RecursionError,
    ):
        return None
    return sha256(stream.getvalue()).hexdigest()
