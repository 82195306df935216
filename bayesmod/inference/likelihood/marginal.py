"""The likelihood with pooled effects integrated out, by Laplace's approximation.

It is exact for a linear model with normal errors. The curvature is the expected one, as in lme4.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from bayesmod.arrays import Array, Floats
from bayesmod.errors import InputError
from bayesmod.inference.likelihood.climb import Slope
from bayesmod.inference.likelihood.graph import LikelihoodGraph
from bayesmod.inference.likelihood.surface import Likelihood

_MOST_INNER_STEPS = 100
MOST_EFFECT_SETS = 200


@dataclass(frozen=True)
class _Mode:
    """The likeliest effects for some parameters, their information's rows, and its factors."""

    whole: Floats
    value: float
    rows: Any = None
    factors: Any = None


class MarginalLikelihood(Likelihood):
    tolerance = 1e-10

    def __init__(self, graph: LikelihoodGraph) -> None:
        if not all(term.kind for term in graph.terms):
            raise InputError(
                "maximum likelihood must integrate the pooled effects out, and cannot for "
                "censored, zero-inflated or your own families, nor with a potential. "
                "Sample the model, or make the groups independent."
            )
        self.latent = np.sort(np.hstack([graph.positions[item].ravel() for item in graph.pooled]))
        super().__init__(graph, np.setdiff1d(np.arange(graph.size), self.latent))
        self._effects = np.zeros(len(self.latent))
        self._sets: list[Array] = []

    def learn_roles(self, points: Sequence[Floats]) -> None:
        super().learn_roles(points)
        self.pure_scales = {}
        whole = points[-1] @ self.directions
        whole[self.latent] = np.random.default_rng(0).normal(0, 0.1, len(self.latent))
        self._sets = list(self._disjoint_sets(whole))
        if len(self._sets) > MOST_EFFECT_SETS:
            raise InputError(
                f"more than {MOST_EFFECT_SETS} pooled effects act on the same rows, which is too "
                "many to integrate out. Sample the model."
            )

    def _disjoint_sets(self, whole: Floats) -> Iterator[Array]:
        """Sets of effects of which a row feels at most one, such as the intercepts of sites.

        Two derivatives then give a whole set's columns, however many groups there are.
        """
        for variable in self.graph.pooled:
            grid = np.atleast_2d(self.graph.positions[variable])
            grid = grid.reshape(-1, grid.shape[-1])
            for sets in ([grid.ravel()], list(grid.T), list(grid), list(grid.reshape(-1, 1))):
                if len(sets[0]) == 1 or all(self._is_disjoint(whole, item) for item in sets):
                    yield from sets
                    break

    def _is_disjoint(self, whole: Floats, positions: Array) -> bool:
        directions = np.zeros((3, self.graph.size))
        directions[:, positions] = (1.0 + np.arange(len(positions))) ** np.arange(3)[:, None]
        flat, ramp, square = self.graph.derivatives(whole, directions).stacked.T
        return bool(np.allclose(flat * square, ramp**2, rtol=1e-3, atol=1e-12 * (ramp**2).max()))

    def _columns(self, found: Floats) -> Any:
        """From derivatives along each set's flat and ramp directions, a column for each effect."""
        rows, columns, values = [], [], []
        for index, positions in enumerate(self._sets):
            flat, ramp = found[:, 2 * index], found[:, 2 * index + 1]
            rows.append(touched := np.flatnonzero(flat))
            members = np.nan_to_num(np.rint(ramp[touched] / flat[touched]) - 1)
            members = np.clip(members, 0, len(positions) - 1).astype(int)
            columns.append(np.searchsorted(self.latent, positions)[members])
            values.append(flat[touched])
        where = np.concatenate(rows), np.concatenate(columns)
        return sparse.csc_array((np.concatenate(values), where), (len(found), len(self.latent)))

    def _mode(self, point: Floats) -> _Mode:
        latent, whole = self.latent, point @ self.directions
        directions = np.zeros((2 * len(self._sets), self.graph.size))
        for index, positions in enumerate(self._sets):
            directions[2 * index, positions] = 1
            directions[2 * index + 1, positions] = 1.0 + np.arange(len(positions))
        effects, step, best = self._effects, self._effects, -np.inf
        unit = sparse.eye_array(len(latent), format="csc")
        for _ in range(_MOST_INNER_STEPS):
            whole[latent] = effects
            found = self.graph.derivatives(whole, directions)
            joint = found.value - effects @ effects / 2
            if joint == -np.inf or joint < best - 1e-10 * (1 + abs(best)):
                if not step.any():
                    break
                step = step / 2 if best > -np.inf else step
                effects, step = effects - step, step * (best > -np.inf)
                continue
            rows = self._columns(found.stacked)
            gradient = self._columns(np.concatenate(found.scores, axis=1).T).sum(axis=0) - effects
            try:
                factors = splu((rows.T @ rows + unit).tocsc(), "MMD_AT_PLUS_A", 0.0)
            except RuntimeError:  # The information has overflowed.
                break
            best, step = joint, factors.solve(gradient)
            if gradient @ step < (1e-16 if self.graph.is_exact else 1e-10):
                self._effects = effects
                volume = np.log(abs(factors.U.diagonal())).sum() / 2
                return _Mode(whole, float(joint - volume), rows, factors)
            effects = effects + step
        return _Mode(whole, -np.inf)

    def whole(self, point: Floats) -> Floats:
        return self._mode(point).whole

    def settle(self, point: Floats, free: Array) -> tuple[Floats, float]:
        with np.errstate(all="ignore"):
            return point, self._mode(point).value

    def _root(self, point: Floats) -> Floats:
        """The information that is left when the effects are free to take up a change."""
        mode = self._mode(point)
        if mode.factors is None:
            return np.full((self.size, self.size), np.nan)
        own = self.graph.derivatives(mode.whole, self.directions).stacked
        taken_up = mode.factors.solve(mode.rows.T @ own)
        return np.linalg.qr(np.vstack([own - mode.rows @ taken_up, taken_up]), mode="r")

    def slope(self, point: Floats) -> Slope:
        root, central = self._root(point), self.graph.central[self.estimated]
        size = np.maximum(abs(point), np.where(central == 0, 1.0, abs(central)))
        with np.errstate(all="ignore"):
            part = 1e-3 if self.graph.is_exact else 1e-2
            steps = part * np.fmin(1 / np.linalg.norm(root, axis=0), size)
            gradient = [self._difference(point, move) for move in np.diag(steps)]
        return Slope(np.array(gradient), root)

    def _difference(self, point: Floats, move: Floats) -> float:
        ends = np.array([point + move, point - move])
        ends = np.where((ends > self.lower) & (ends < self.upper), ends, point)
        return (self._mode(ends[0]).value - self._mode(ends[1]).value) / (ends[0] - ends[1]).sum()

    def information_root(self, point: Floats, inside: Array) -> Floats:
        """Observed, but with normal errors the means are given the variances, as in lme4."""
        expected = self._root(point)[:, inside]
        means = self.moves_mean[inside]
        if not all(term.is_normal for term in self.graph.terms):
            return self.observed_root(point, inside, expected)
        if means.all():
            return expected
        observed = self.observed_root(point, inside & ~self.moves_mean, expected[:, ~means])
        spreads = np.zeros((len(observed), len(means)))
        spreads[:, ~means] = observed
        return np.vstack([expected * means, spreads])
