"""A process that can only be run: a Python function, or an external program."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from hashlib import sha256
from typing import TYPE_CHECKING, Any, Self

from bayesmod.errors import InputError, located, require_known, require_type
from bayesmod.model.expression import Expression, reference
from bayesmod.model.processes.base import USER_CODE, Process
from bayesmod.model.programs import Program, texts

if TYPE_CHECKING:
    from bayesmod.model.field import Field
    from bayesmod.model.scope import Scope


class Simulator(Process):
    """simulator: a `Program`, or a function whose argument names are parameters and columns.
        It gets numbers and NumPy arrays, and returns a value for each row: an array, or a dict
        or a table of them by output. NaN, or raising `RunFailed`, rejects the parameters.
    outputs: their names. The first is observed where no other is named.
    inputs: the columns of a program's input file.
    by: a column, such as the site. Each of its values gets a run of its own.
    tables: further tables, such as the weather, that a function takes as arguments.
    """

    key = "simulator"
    spec_keys = ("simulator", "outputs", "inputs", "by", "tables")
    holds_user_code = True
    differentiable = False
    needs_every_row = True

    def __init__(
        self,
        simulator: Program | Callable[..., Any],
        outputs: Sequence[str] = ("output",),
        *,
        inputs: Sequence[str] = (),
        by: str | None = None,
        tables: Sequence[str] = (),
    ) -> None:
        self.simulator = simulator
        with located("outputs"):
            self._outputs = tuple(texts(outputs, "a list of names"))
            if not self._outputs:
                raise InputError("the list is empty. Name at least one.")
        with located("inputs"):
            self.inputs = texts(inputs, "a list of columns")
        with located("by"):
            self.by = by and require_type(by, str, "the name of a column")
        with located("tables"):
            self.side_tables = tuple(texts(tables, "a list of names"))
        if isinstance(simulator, Program):
            self.names = self._names_for_program(simulator)
        elif callable(simulator):
            self.names = self._names_for_function(simulator)
        else:
            raise InputError(
                f"simulator: {simulator!r:.80} cannot be run. Give a function, as in "
                '"model.py:run", or a table with a `command` and an `output`.'
            )

    def _names_for_program(self, program: Program) -> list[str]:
        if self.side_tables:
            raise InputError("tables: a program reads its own files. List them under `files`.")
        if bool(self.inputs) != bool(program.input):
            raise InputError("`inputs` are the columns of the file `input`. Give both, or neither.")
        return list(dict.fromkeys(filter(None, [*program.names, *self.inputs, program.match])))

    def _names_for_function(self, function: Callable[..., Any]) -> list[str]:
        if self.inputs:
            raise InputError("inputs: a function names its inputs by its arguments. Remove this.")
        arguments = inspect.signature(function).parameters
        require_known(self.side_tables, arguments, "argument of the function")
        return [
            name
            for name, item in arguments.items()
            if item.default is item.empty
            and item.kind not in (item.VAR_KEYWORD, item.VAR_POSITIONAL)
            and name not in self.side_tables
        ]

    @property
    def outputs(self) -> tuple[str, ...]:
        return self._outputs

    def expressions(self) -> Iterator[Expression]:
        return map(reference, self.names)

    def solve(self, scope: Scope, wanted: Collection[str]) -> dict[str, Field]:
        from bayesmod.model.solvers.simulator_runs import simulated

        return simulated(self, scope, list(wanted))

    def digest(self) -> str:
        """Changes with the code, as far as that can be seen."""
        if isinstance(self.simulator, Program):
            return self.simulator.digest()
        try:
            return sha256(inspect.getsource(self.simulator).encode()).hexdigest()
        except (OSError, TypeError):
            return ""

    def describe(self) -> list[str]:
        if isinstance(self.simulator, Program):
            name = f"`{' '.join(self.simulator.command)}`"
        else:
            name = getattr(self.simulator, "__name__", "function")
        arguments = ", ".join([*self.names, *self.side_tables])
        each = [f"one run for each {self.by}"] if self.by else []
        return [f"{', '.join(self.outputs)} = {name}({arguments})", *each]

    def to_spec(self) -> dict[str, Any]:
        source = self.simulator.to_spec() if isinstance(self.simulator, Program) else USER_CODE
        spec = {"simulator": source, "outputs": list(self.outputs), "inputs": self.inputs}
        spec |= {"by": self.by or "", "tables": list(self.side_tables)}
        return {key: value for key, value in spec.items() if value}

    @classmethod
    def from_spec(cls, spec: Mapping[str, Any]) -> Self:
        source = spec["simulator"]
        if isinstance(source, Mapping):
            with located("simulator"):
                require_known(source, inspect.signature(Program).parameters, "key")
                if absent := [key for key in ("command", "output") if key not in source]:
                    raise InputError(f"there is no `{absent[0]}`. Add one.")
                source = Program(**source)
        return cls(**{**spec, "simulator": source})
