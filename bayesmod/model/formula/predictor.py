"""The linear predictor of a formula, as a tensor."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytensor.tensor as pt

from bayesmod.arrays import Tensor
from bayesmod.model.dataset import DataSet
from bayesmod.model.field import Level, as_input
from bayesmod.model.formula.design import Encoder
from bayesmod.model.scope import COEFFICIENTS, Scope

if TYPE_CHECKING:
    from bayesmod.model.processes.formula import Formula


def linear_predictor(formula: Formula, scope: Scope) -> Tensor:
    model, rows = scope.runs[0].names.model, Level.every_row(scope.rows)
    encoder = Encoder(scope.runs, model.learned_part("variables"))
    design = encoder.design(formula.terms)
    parts = [as_input(design.offset)] if formula.terms.offsets or not design.names else []
    if COEFFICIENTS in scope.parameters:
        parts.append(pt.dot(as_input(design.matrix), scope.parameters[COEFFICIENTS]))
    else:
        # Where a coefficient is named after its column, a data set's `set` means the column.
        plain = scope.with_names(dataset=DataSet(), overrides={})
        for name, column in zip(design.names, design.matrix.T, strict=True):
            coefficient = (plain if name in formula.columns else scope).lookup(name)
            parts.append(as_input(column) * coefficient.at(rows))
    terms = formula.group_terms(model.learned or {})
    for bar, term in zip(formula.terms.groups, terms, strict=True):
        effects = scope.group_effects(term)
        for effect, column in zip(effects, encoder.design(bar.terms).matrix.T, strict=True):
            parts.append(as_input(column) * effect.at(rows))
    return sum(parts[1:], parts[0])
