"""The effects of pooled groups, as PyMC variables: for the groups seen, and for new ones."""

from collections.abc import Mapping, Sequence

import pandas as pd
import pymc as pm
import pytensor.tensor as pt

from bayesmod.arrays import Tensor
from bayesmod.model.built import Built, GroupEffects
from bayesmod.model.groups import Grouping, GroupTerm
from bayesmod.model.labels import positions
from bayesmod.model.meaning import Namespace
from bayesmod.model.model import Model
from bayesmod.model.naming import variable_name
from bayesmod.model.scope import Run, Scope, scope_without_rows
from bayesmod.model.varied import group_labels, runs_with


def dimension_of(model: Model, grouping: Grouping) -> str:
    """Add the groups' labels to the PyMC model in context, and give their dimension's name."""
    name = variable_name(grouping.name)
    name += "_group" * (grouping.name in (*model.parameters, *model.definitions, "chain", "draw"))
    pm.modelcontext(None).add_coord(name, model.learned_part("levels")[grouping.name])
    return name


def create_effects(model: Model, term: GroupTerm, scope: Scope) -> GroupEffects:
    """Non-centred, so that the sampler meets no funnel where the groups hardly differ."""
    dims = dimension_of(model, term.grouping)
    names = [term.effect(subject) for subject in term.subjects]
    standard = [pm.Normal(f"{variable_name(name)}_standard", dims=dims) for name in names]
    effects = zip(names, _scaled(term, scope, standard), strict=True)
    named = {name: pm.Deterministic(variable_name(name), x, dims=dims) for name, x in effects}
    return GroupEffects(term, standard, named)


def _scaled(term: GroupTerm, scope: Scope, standard: Sequence[Tensor]) -> list[Tensor]:
    """Standard normals times the Cholesky factor that the sds and partial correlations make."""
    effects = []
    for index, subject in enumerate(term.subjects):
        left, parts = scope.lookup(term.sd(subject)).tensor, []
        for earlier, vector in zip(
            term.subjects[: index * term.correlated], standard, strict=False
        ):
            correlation = scope.lookup(term.correlation(earlier, subject)).tensor
            parts.append(left * correlation * vector)
            left = left * pt.sqrt(1 - correlation**2)
        effects.append(sum(parts, left * standard[index]))
    return effects


def add_unseen_groups(
    model: Model, built: Built, tables: Mapping[str, pd.DataFrame], values: dict[str, Tensor]
) -> Model:
    """Lengthen the effects in `values` by one from the population for each group that is new.

    Returns the model with the labels of those groups.
    """
    new_levels = {}
    scope = scope_without_rows(Namespace(model), built.parameters)
    for group in built.groups:
        grouping = group.term.grouping
        if not (labels := _unseen(model, grouping, tables)):
            continue
        new_levels[grouping.name] = labels
        with built.pymc:
            standard = [
                pm.Normal(f"{variable_name(name)}_new", shape=len(labels)) for name in group.effects
            ]
        built.unseen |= dict.fromkeys(standard, labels)
        for name, new in zip(group.effects, _scaled(group.term, scope, standard), strict=True):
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
