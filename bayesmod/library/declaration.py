"""What every pool model of the library accepts, beside its own options."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import partial, wraps
from typing import Any

from bayesmod.errors import require_type
from bayesmod.library.registry import library_model
from bayesmod.model.model import Model
from bayesmod.model.processes.pools import Pools

_EQUATIONS = ("pools", "transfers", "define", "source")
_SETTINGS = [key for key in Pools.spec_keys if key not in _EQUATIONS]


type Declaration = Callable[..., Model]


def pools_model(values: Mapping[str, float] | None = None) -> Callable[[Declaration], Declaration]:
    """Let a model also take the settings of `Pools`, such as `drivers` and `spin_up`.

    `published=True` fixes its parameters at `values`. Any further arguments are those of
    `Model.replace`.
    """
    return partial(_with_settings, values)


def _with_settings(values: Mapping[str, float] | None, declare: Declaration) -> Declaration:
    own = inspect.signature(declare).parameters

    @wraps(declare)
    def create(*arguments: Any, **options: Any) -> Model:
        model = declare(*arguments, **{key: options.pop(key) for key in own if key in options})
        if values and require_type(options.pop("published", False), bool, "true or false"):
            model = model.replace(priors=values)
        if settings := {key: options.pop(key) for key in _SETTINGS if key in options}:
            assert isinstance(model.process, Pools)
            options["process"] = model.process.replace(**settings)
        options["columns"] = {**model.columns, **(options.get("columns") or {})}
        return model.replace(**options)

    parameter, keys = inspect.Parameter, [*_SETTINGS, *(["published"] if values else [])]
    settings = [parameter(key, parameter.KEYWORD_ONLY, default=None) for key in keys]
    changes = parameter("changes", parameter.VAR_KEYWORD)
    vars(create)["__signature__"] = inspect.Signature([*own.values(), *settings, changes])
    return library_model(create)


def given_stocks(pools: Iterable[str]) -> dict[str, str]:
    return {pool: f"{pool}_init" for pool in pools}


def around(values: dict[str, float], names: Iterable[str], spread: float = 0.5) -> dict[str, str]:
    """Lognormal priors whose medians are the published values."""
    return {name: f"LogNormal(log({values[name]}), {spread})" for name in names}
