"""Turn the rates of an ODE into instructions for the kernels.

Only what changes within a step becomes instructions. A part that depends on parameters alone
is a constant, and one that depends on columns alone is a driver; the graph computes both.
"""

from collections.abc import Sequence
from enum import Flag, auto

from bayesmod.errors import InputError
from bayesmod.kernels.ode_equations import COMPARISONS, Instruction
from bayesmod.model.expression import Expression
from bayesmod.model.meaning import Column, Namespace, Output
from bayesmod.model.parser import Call, Name, Node, Number, unparse


class Uses(Flag):
    NOTHING = 0
    STATE = auto()
    TIME = auto()
    PARAMETER = auto()
    COLUMN = auto()


#: The place among the drivers of the time halfway between two stops.
MIDDLE = 0


class Rates:
    """`thresholds` are the drivers that the time is compared with."""

    def __init__(self, names: Namespace, states: Sequence[str], time: str) -> None:
        self.names = names
        self.states = list(states)
        self.time = names.meaning(time)
        self.instructions: dict[Instruction, int] = {}
        self.constants: list[Expression] = []
        self.drivers: list[Expression] = []
        self.thresholds: list[Expression] = []
        self._uses: dict[Node, Uses] = {}
        self._positions: dict[Node, int] = {}

    def uses(self, node: Node) -> Uses:
        if node not in self._uses:
            self._uses[node] = self._find_uses(node)
        return self._uses[node]

    def _find_uses(self, node: Node) -> Uses:
        if isinstance(node, Number):
            return Uses.NOTHING
        if isinstance(node, Call):
            found = Uses.NOTHING
            for argument in node.arguments:
                found |= self.uses(argument)
            return found
        meaning = self.names.meaning(node.name)
        if self._is_time(node):
            return Uses.TIME
        if isinstance(meaning, Expression):
            return self.uses(meaning.tree)
        if isinstance(meaning, Column):
            return Uses.COLUMN
        return Uses.STATE if isinstance(meaning, Output) else Uses.PARAMETER

    def _is_time(self, node: Node) -> bool:
        return isinstance(node, Name) and self.names.meaning(node.name) == self.time

    def add(self, node: Node) -> int:
        """The position of the instruction that computes `node`."""
        if node not in self._positions:
            self._positions[node] = self._translate(node)
        return self._positions[node]

    def _emit(self, *instruction: object) -> int:
        return self.instructions.setdefault(instruction, len(self.instructions))

    def _translate(self, node: Node) -> int:
        uses = self.uses(node)
        if isinstance(node, Number):
            return self._emit("number", node.value)
        if uses in Uses.PARAMETER:
            self.constants.append(Expression(node))
            return self._emit("constant", len(self.constants) - 1)
        if uses == Uses.COLUMN:
            return self._driver(node)
        if isinstance(node, Call):
            return self._call(node)
        if self._is_time(node):
            return self._emit("time")
        meaning = self.names.meaning(node.name)
        if isinstance(meaning, Expression):
            return self.add(meaning.tree)
        assert isinstance(meaning, Output)
        return self._emit("state", self.states.index(meaning.name))

    def _driver(self, node: Node) -> int:
        if Expression(node) not in self.drivers:
            self.drivers.append(Expression(node))
        return self._emit("driver", MIDDLE + 1 + self.drivers.index(Expression(node)))

    def _call(self, call: Call) -> int:
        if call.function in COMPARISONS and self.uses(call) & (Uses.STATE | Uses.TIME):
            return self._switch_in_time(call)
        if call.function in ("mean", "sum", "min", "max") and len(call.arguments) == 1:
            raise InputError(
                f'"{unparse(call)}" works across a group of columns, and in a rate of change '
                "that may hold only columns and numbers. Move the rest outside the brackets."
            )
        first, *others = map(self.add, call.arguments)
        if call.function not in ("min", "max"):
            return self._emit(call.function, first, *others)
        for other in others:
            first = self._emit(call.function, first, other)
        return first

    def _switch_in_time(self, call: Call) -> int:
        """The solver stops at the threshold, so one answer holds from each stop to the next."""
        others = [side for side in call.arguments if not self._is_time(side)]
        if len(others) != 1 or self.uses(others[0]) not in Uses.COLUMN:
            raise InputError(
                f'"{unparse(call)}" makes a rate jump at a moment that is not known beforehand, '
                "and the sensitivities would miss the jump. Use min() or max(), or a steep "
                "logistic((a - b) / width). The time may be compared with a number or a column."
            )
        self.thresholds.append(Expression(others[0]))
        sides = [
            self._emit("driver", MIDDLE) if self._is_time(side) else self._driver(side)
            for side in call.arguments
        ]
        return self._emit(call.function, *sides)
