"""States rebuilt from the lags of one series, and estimates from their nearest neighbours."""

import numpy as np
from scipy.spatial import KDTree

from bayesmod.arrays import Array, Floats, Indices
from bayesmod.kernels.jit import kernel

_TINY_DISTANCE = 1e-6

# For each target: the rows of its neighbours, and their weights.
type Map = tuple[Indices, Floats]


class Manifold:
    """The states at `rows`, of which up to `most_targets` are estimated from the others.

    One search lists each target's `listed` nearest states. A library then only picks its members
    from those lists, and the same map serves every lag and surrogate. States within `exclusion`
    steps of a target are never its neighbours.
    """

    def __init__(
        self,
        states: Floats,
        rows: Indices,
        slots: Indices,
        exclusion: int,
        most_targets: int,
        listed: int = 0,
    ) -> None:
        self.size, dimension = len(rows), states.shape[1]
        self._states, self._slots = np.ascontiguousarray(states[rows]), slots[rows]
        self._rows, self._exclusion = rows, exclusion
        self._targets = (
            np.linspace(0, self.size - 1, min(self.size, most_targets)).round().astype(int)
        )
        self.targets = rows[self._targets]
        listed = min(self.size, max(listed, dimension + 2) + 2 * exclusion)
        self._distances, self._nearest = KDTree(self._states).query(
            self._states[self._targets], listed
        )

    def map(self, library: Indices | None = None) -> Map:
        """Each target's E + 1 nearest states among `library`, or among all."""
        members = np.arange(self.size) if library is None else library
        nearest, distances = _neighbours(
            self._states,
            self._slots,
            self._exclusion,
            self._targets,
            members,
            self._nearest,
            self._distances,
        )
        distances /= -np.maximum(distances[:, :1], _TINY_DISTANCE)
        return self._rows[nearest], np.exp(distances, out=distances)

    def skill(self, mapping: Map, values: Floats) -> float:
        """The correlation of `values` with their estimates. Missing ones are left out."""
        return _skill(*mapping, self.targets, values)


@kernel
def _neighbours(
    states: Floats,
    slots: Indices,
    exclusion: int,
    targets: Indices,
    library: Indices,
    listed: Indices,
    listed_distances: Floats,
) -> tuple[Array, Floats]:
    wanted, length = states.shape[1] + 1, listed.shape[1]
    nearest = np.zeros((len(targets), wanted), np.int64)
    distances = np.full((len(targets), wanted), np.inf)
    member = np.zeros(len(states), np.bool_)
    for row in library:
        member[row] = True
    # A small library has too few members in the lists, and is quicker to search whole.
    use_lists = len(library) == len(states) or length * len(library) > 1.5 * wanted * len(states)
    for index, target in enumerate(targets):
        found, position = 0, 0
        while use_lists and found < wanted and position < length:
            row = listed[index, position]
            nearest[index, found] = row
            distances[index, found] = listed_distances[index, position]
            found += member[row] & (abs(slots[row] - slots[target]) > exclusion)
            position += 1
        if found == wanted:
            continue
        for position in range(wanted):
            distances[index, position] = np.inf
        for row in library:
            squared = 0.0
            for axis in range(wanted - 1):
                squared += (states[row, axis] - states[target, axis]) ** 2
            if squared < distances[index, -1] and abs(slots[row] - slots[target]) > exclusion:
                position = wanted - 1
                while position > 0 and distances[index, position - 1] > squared:
                    distances[index, position] = distances[index, position - 1]
                    nearest[index, position] = nearest[index, position - 1]
                    position -= 1
                distances[index, position], nearest[index, position] = squared, row
        for position in range(wanted):
            distances[index, position] = np.sqrt(distances[index, position])
    return nearest, distances


@kernel
def _skill(nearest: Indices, weights: Floats, targets: Indices, values: Floats) -> float:
    count = sum_x = sum_y = sum_xx = sum_yy = sum_xy = 0.0
    for index, target in enumerate(targets):
        total = weight = 0.0
        for position in range(nearest.shape[1]):
            value = values[nearest[index, position]]
            if not np.isnan(value):
                total += weights[index, position] * value
                weight += weights[index, position]
        x, y = values[target], total / weight
        if not np.isnan(x + y):
            count, sum_x, sum_y = count + 1, sum_x + x, sum_y + y
            sum_xx, sum_yy, sum_xy = sum_xx + x * x, sum_yy + y * y, sum_xy + x * y
    spread = (count * sum_xx - sum_x**2) * (count * sum_yy - sum_y**2)
    return float((count * sum_xy - sum_x * sum_y) / np.sqrt(spread)) if spread > 0 else 0.0
