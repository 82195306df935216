"""The stocks that a cycle of steps leaves as it found them."""

from typing import NamedTuple

import numpy as np

from bayesmod.arrays import Indices, Tensor
from bayesmod.kernels import ops
from bayesmod.kernels.pattern import Pattern
from bayesmod.model.field import as_input, index_input
from bayesmod.model.solvers.pool_matrices import apply


class Steps(NamedTuple):
    """The matrix of the step in row r of a timeline starts offsets[r] numbers into `blocks`."""

    blocks: Tensor
    offsets: Indices
    routines: Tensor
    pattern: Pattern

    def chain(self, starts: Tensor, rows: Indices, bounds: Indices) -> Tensor:
        """The states on entering each of `rows`, which `bounds` cuts into trajectories."""
        offsets = index_input(self.offsets[rows])
        return ops.chain(self.blocks, starts, offsets, index_input(bounds), self.routines)


def equilibrium(steps: Steps, bounds: Indices, free: list[int], unit: int) -> Tensor:
    """The `free` states, one after another, each for all the cycles between `bounds`.

    A cycle maps x to P x + c, whose fixed point is (I - P)^-1 c. The columns of P, and c, are
    where the cycle takes one unit of each free state, and of the `unit` that feeds the inputs.
    """
    size, cycles, probes = steps.pattern.size, len(bounds) - 1, [*free, unit]
    lengths = np.repeat(np.diff(bounds) + 1, len(probes))
    ends = np.cumsum(lengths)
    rows = np.arange(ends[-1]) + np.repeat(
        np.repeat(bounds[:-1], len(probes)) - ends + lengths, lengths
    )
    rows[ends - 1] = 0  # The point at which a cycle has ended takes no step.
    starts = as_input(np.tile(np.eye(size)[probes].ravel(), cycles))
    states = steps.chain(starts, rows, np.append(0, ends))
    columns = (ends - 1).reshape(cycles, -1) * size

    targets, sources = np.nonzero(steps.pattern.reachable[np.ix_(free, free)])
    pattern = Pattern(len(free), zip(targets, sources, strict=True))
    cells = columns[:, sources] + np.array(free)[targets]
    ones = np.broadcast_to(columns[:, -1:] + unit, (cycles, len(free) + len(targets)))
    values = ops.take(states, index_input(np.hstack([ones[:, : len(free)], cells]).ravel()))
    own = np.arange(ones.size).reshape(ones.shape)
    factors = np.stack([own, np.broadcast_to(own[:, :1], own.shape)], axis=2)
    slots = np.append(pattern.diagonal, pattern.position[targets, sources])
    signs = np.repeat([1.0, -1.0], [len(free), len(targets)])
    entries = index_input(pattern.entries)
    matrices = ops.assemble(
        values, index_input(factors), index_input(slots), as_input(signs), entries
    )
    fed = ops.take(states, index_input((columns[:, -1] + np.array(free)[:, None]).ravel()))
    inverses = ops.invert(matrices, entries)[:, :, None]
    return apply(inverses, 1, 1, np.arange(cycles), fed, pattern, [[i] for i in range(len(free))])
