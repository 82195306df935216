"""The numbers that a result reports, as functions of the coordinates that were climbed."""

from collections.abc import Mapping

import numpy as np

from bayesmod.arrays import Array, Floats, Tensor
from bayesmod.inference.likelihood.surface import Likelihood
from bayesmod.inference.posterior import labelled
from bayesmod.inference.summary import flatten
from bayesmod.model.naming import variable_name


class Quantities:
    """Some named tensors, element by element. Pooled effects are as `surface.whole` sets them."""

    def __init__(self, surface: Likelihood, tensors: Mapping[str, Tensor]) -> None:
        self.surface = surface
        graph = surface.graph
        self._bound = graph.bind(list(tensors.values())) if tensors else []
        values = graph.at(self._bound, graph.central)
        arrays = {
            variable_name(name): item[None] for name, item in zip(tensors, values, strict=True)
        }
        self.labels = list(flatten(labelled(graph.built.pymc, arrays, 1), tensors))
        #: For each, the coordinate that it is, or -1.
        self.coordinates: list[int] = []
        for tensor, value in zip(tensors.values(), values, strict=True):
            own = np.full(value.size, -1)
            if graph.is_coordinate(tensor):
                own = np.searchsorted(surface.estimated, graph.positions[tensor].ravel())
            self.coordinates += own.tolist()

    def of_whole(self, whole: Floats) -> Floats:
        """A row for each of the graph's vectors."""
        values = self.surface.graph.at_each(self._bound, whole)
        return np.hstack([np.empty((len(whole), 0)), *(v.reshape(len(whole), -1) for v in values)])

    def __call__(self, point: Floats) -> Floats:
        return self.of_whole(point[None] @ self.surface.directions)[0]

    def along(self, point: Floats, axes: Floats) -> Floats:
        """The derivatives, with a row for each quantity and a column for each axis."""
        direct: Array = np.array(self.coordinates, dtype=int)
        slopes = np.zeros((len(direct), axes.shape[1]))
        if (direct < 0).any() and axes.size:
            points, lengths = around(self.surface, point, axes)
            slopes = differences(self.of_whole(points @ self.surface.directions), lengths)
        slopes[direct >= 0] = axes[direct[direct >= 0]]
        return slopes


def around(surface: Likelihood, point: Floats, axes: Floats) -> tuple[Floats, Floats]:
    """Points a short way ahead along each axis, then as far behind, and those lengths."""
    room = np.minimum(point - surface.lower, surface.upper - point)[:, None]
    with np.errstate(all="ignore"):
        lengths = np.fmin(1e-3, np.fmin.reduce(0.1 * room / abs(axes), axis=0, initial=1.0))
    moves = (axes * lengths).T
    return np.vstack([point + moves, point - moves]), lengths


def differences(values: Floats, lengths: Floats) -> Floats:
    """From values at the points `around`, derivatives with a last axis of directions."""
    ahead, behind = np.split(values, 2)
    return (ahead - behind).T / (2 * lengths)
