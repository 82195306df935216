"""A model's log-likelihood, cut where the process hands its values to the noise family."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.graph.replace import graph_replace

from bayesmod.arrays import Floats, Tensor
from bayesmod.inference.likelihood.information import INFORMATION
from bayesmod.kernels.interpret import evaluate_fixed
from bayesmod.model.build import Built


@dataclass(frozen=True)
class Term:
    """One observed variable or potential. Every tensor is a vector over its observations.

    `arguments` are its distribution's, and `scores` the derivatives of `pointwise` by each.
    Where the information is not known, `kind` is None and the one argument is `pointwise`.
    """

    kind: str | None
    observed: Floats
    pointwise: Tensor
    arguments: list[Tensor]
    scores: list[Tensor]
    weight: float = 1.0

    @property
    def is_normal(self) -> bool:
        return self.kind in ("normal", "lognormal")

    @property
    def on_normal_scale(self) -> Floats:
        return np.log(self.observed) if self.kind == "lognormal" else self.observed

    def replaced(self, replacements: dict[Tensor, Tensor]) -> "Term":
        tensors = [self.pointwise, *self.arguments, *self.scores]
        first, *rest = graph_replace(tensors, replacements, strict=False)
        count = len(self.arguments)
        return Term(self.kind, self.observed, first, rest[:count], rest[count:], self.weight)

    def information_rows(self, values: Sequence[Floats], slopes: Sequence[Floats]) -> list[Floats]:
        """Without a known information, the rows' own scores estimate it."""
        with np.errstate(all="ignore"):
            rows = INFORMATION[self.kind](self.observed, values, slopes) if self.kind else slopes
        # 0 / 0 arises where a probability or a count's mean has rounded to its limit.
        return [np.where(np.isfinite(row), row * np.sqrt(self.weight), 0.0) for row in rows]


def terms_of(built: Built) -> Iterator[Term]:
    model = built.pymc
    for variable in model.observed_RVs:
        yield _observed_term(variable, model.rvs_to_values[variable])
    for potential in model.potentials:
        yield _opaque_term(potential, np.empty(0))


def _observed_term(variable: Tensor, value: Tensor) -> Term:
    observed = evaluate_fixed([value])[0].astype(float).ravel()
    node, kind = variable.owner, getattr(variable.owner.op, "name", None)
    if kind not in INFORMATION or not hasattr(node.op, "rng_fn"):
        return _opaque_term(pm.logp(variable, value, warn_rvs=False), observed)
    zeros = pytensor.shared(np.zeros(len(observed)))
    arguments = [
        (item if item.ndim == value.ndim == 1 else pt.broadcast_to(item, value.shape).ravel())
        + zeros
        for item in node.op.dist_params(node)
    ]
    flat = value if value.ndim == 1 else value.ravel()
    cut = node.op.make_node(node.inputs[0], None, *arguments).outputs[1]
    pointwise = pm.logp(cut, flat, warn_rvs=False)
    scores = pytensor.grad(pointwise.sum(), arguments, disconnected_inputs="ignore")
    return Term(kind, observed, pointwise, arguments, scores)


def _opaque_term(pointwise: Tensor, observed: Floats) -> Term:
    pointwise = pointwise.ravel()
    return Term(None, observed, pointwise, [pointwise], [pt.ones_like(pointwise)])
