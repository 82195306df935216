"""The effects of pooled groups, as PyMC variables: for the groups seen, and for new ones."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

from bayesmod.arrays import Tensor
from bayesmod.model.algebra import constant
from bayesmod.model.built import Built, GroupEffects
from bayesmod.model.field import as_input
from bayesmod.model.groups import Grouping, GroupTerm
from bayesmod.model.labels import positions
from bayesmod.model.meaning import Namespace
from bayesmod.model.model import Model
from bayesmod.model.naming import variable_name
from bayesmod.model.scope import Run, Scope, scope_without_rows
from bayesmod.model.varied import group_labels, runs_with, to_unbounded, typical_bounds


def dimension_of(model: Model, grouping: Grouping) -> str:
    """Add the groups' labels to the PyMC model in context, and give their dimension's name."""
    name = variable_name(grouping.name)
    name += "_group" * (grouping.name in (*model.parameters, *model.definitions, "chain", "draw"))
    pm.modelcontext(None).add_coord(name, model.learned_part("levels")[grouping.name])
    return name


def create_effects(
    model: Model, term: GroupTerm, scope: Scope, vector: Tensor | None
) -> GroupEffects:
    """Standard normals times an sd, unless the sampler has chosen to centre them.

    `vector` holds a formula's coefficients.
    """
    dims, free = dimension_of(model, term.grouping), []
    centring = (model.learned or {}).get("centring", {})

    def standard(subject: str, mean: Tensor, sd: Tensor) -> Tensor:
        name = f"{variable_name(term.effect(subject))}_raw"
        if (choice := centring.get(term.effect(subject))) is None:
            free.append(pm.Normal(name, dims=dims))
            return free[-1]
        centred = as_input(np.array([choice["centred"]], dtype=float))[0]
        anchor = _anchor(model, term, subject, scope, choice["weights"], vector)
        location, scale = centred * (anchor + mean), centred * sd + (1 - centred)
        free.append(pm.Normal(name, location, scale, dims=dims))
        return (free[-1] - location) / scale

    effects = _scaled(term, scope, standard).items()
    named = {name: pm.Deterministic(variable_name(name), x, dims=dims) for name, x in effects}
    return GroupEffects(term, free, named)


def _anchor(
    model: Model, term: GroupTerm, subject: str, scope: Scope, weights: Any, vector: Tensor | None
) -> Tensor:
    """What the effects are added to, so that the sum is what the data measure in each group."""
    if weights is None:
        anchor = to_unbounded(scope.parameter(subject), typical_bounds(scope, subject))
    else:
        anchor = pt.dot(as_input(np.array(weights)), vector)
    levels = model.learned_part("levels")
    for outer in model.group_terms[: model.group_terms.index(term)]:
        depth = len(outer.grouping.columns)
        if outer.holds(term) and outer.grouping.columns == term.grouping.columns[:depth]:
            labels = [":".join(text.split(":")[:depth]) for text in levels[term.grouping.name]]
            codes = positions(np.array(labels), levels[outer.grouping.name]).clip(0)
            anchor = anchor + scope.parameter(outer.effect(subject))[as_input(codes)]
    return anchor


def _scaled(
    term: GroupTerm, scope: Scope, standard: Callable[[str, Tensor, Tensor], Tensor]
) -> dict[str, Tensor]:
    """Standard normals times the Cholesky factor that the sds and partial correlations make.

    `standard` gives those of a subject, and is told its mean and sd given the earlier subjects.
    """
    effects, vectors = {}, dict[str, Tensor]()
    for subject in term.subjects:
        mean, sd = constant(0), scope.lookup(term.sd(subject)).tensor
        for earlier, vector in vectors.items() if term.correlated else ():
            correlation = scope.lookup(term.correlation(earlier, subject)).tensor
            mean, sd = mean + sd * correlation * vector, sd * pt.sqrt(1 - correlation**2)
        vectors[subject] = standard(subject, mean, sd)
        effects[term.effect(subject)] = mean + sd * vectors[subject]
    return effects


def add_unseen_groups(
    model: Model, built: Built, tables: Mapping[str, pd.DataFrame], values: dict[str, Tensor]
) -> Model:
    """Lengthen the effects in `values` by one from the population for each group that is new.

    Returns the model with the labels of those groups.
    """
    new_levels: dict[str, list[str]] = {}
    scope = scope_without_rows(Namespace(model), built.parameters)
    for group in built.groups:
        grouping = group.term.grouping
        if not (labels := _unseen(model, grouping, tables)):
            continue
        new_levels[grouping.name] = labels

        def standard(subject: str, *_: Tensor, group: GroupEffects = group) -> Tensor:
            name = f"{variable_name(group.term.effect(subject))}_new"
            labels = new_levels[group.term.grouping.name]
            with built.pymc:
                variable = pm.Normal(name, shape=len(labels))
            built.unseen[variable] = labels
            return variable

        for name, new in _scaled(group.term, scope, standard).items():
            values[name] = pt.concatenate([scope.parameter(name), new])
    if not new_levels:
        return model
    return model.replace(learned={**(model.learned or {}), "new_levels": new_levels})


def _unseen(model: Model, grouping: Grouping, tables: Mapping[str, pd.DataFrame]) -> list[str]:
    runs = [Run(Namespace(model, model.datasets[name]), table) for name, table in tables.items()]
    if not (runs := runs_with(runs, grouping)):
        return []
    texts = group_labels(runs, grouping)
    return list(pd.unique(texts[positions(texts, model.learned_part("levels")[grouping.name]) < 0]))
