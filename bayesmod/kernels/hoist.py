"""Take the data out of a graph, so that one compiled function serves every table."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph import Constant
from pytensor.graph.replace import clone_replace
from pytensor.graph.traversal import toposort

from bayesmod.arrays import Array, Tensor
from bayesmod.kernels.interpret import evaluate_fixed


def hoist_data(output: Tensor, free: Sequence[Tensor]) -> tuple[Tensor, dict[Tensor, Array]]:
    """Compute once whatever does not depend on `free`, and make it an input of the graph.

    Returns the new output, and the new inputs with their values.
    """
    output = _merged(output)
    varying, from_data = set(free), set[Tensor]()
    frontier: dict[Tensor, None] = {}
    for node in toposort([output]):
        from_data.update(name for name in node.inputs if _is_data(name))
        arrays_only = all(isinstance(name.type, pt.TensorType) for name in node.outputs)
        if varying.intersection(node.inputs) or not arrays_only:
            varying.update(node.outputs)
            frontier.update({name: None for name in node.inputs if name not in varying})
        elif from_data.intersection(node.inputs) or not node.inputs:
            from_data.update(node.outputs)

    fixed = [name for name in frontier if isinstance(name.type, pt.TensorType)]
    replacements, inputs = {}, {}
    for name, value in zip(fixed, evaluate_fixed(fixed), strict=True):
        if name in from_data:
            replacements[name] = name.type()
            inputs[replacements[name]] = np.array(value, dtype=name.dtype, order="C")
        elif not isinstance(name, Constant):
            replacements[name] = pt.constant(value, dtype=name.dtype)
    return clone_replace(output, replacements), inputs


def _merged(output: Tensor) -> Tensor:
    """Compute equal nodes once. PyMC copies a shared process into each observation's term."""
    seen: dict[Hashable, Any] = {}
    same: dict[Tensor, Tensor] = {}

    def unique(variable: Tensor) -> Tensor:
        if isinstance(variable, Constant) and variable not in same:
            same[variable] = seen.setdefault(variable.signature(), variable)
        return same.get(variable, variable)

    for node in toposort([output]):
        inputs = [unique(variable) for variable in node.inputs]
        key = (node.op, *inputs)
        if key not in seen:
            seen[key] = node.clone_with_new_inputs(inputs).outputs
        same.update(zip(node.outputs, seen[key], strict=True))
    return unique(output)


def _is_data(variable: Tensor) -> bool:
    """Small round constants stay in the graph, where rewrites look for them."""
    if isinstance(variable, SharedVariable):
        return True
    if not (isinstance(variable, Constant) and isinstance(variable.type, pt.TensorType)):
        return False
    if variable.data.size > 8:
        return True
    if variable.data.dtype.kind != "f":
        return False
    doubled = 2 * variable.data[np.isfinite(variable.data)]
    return not np.all((doubled == np.round(doubled)) & (abs(doubled) <= 8))
