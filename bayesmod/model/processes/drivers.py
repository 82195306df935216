"""The tables beside the observations that say what each site is like, and what happened there."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from fractions import Fraction
from numbers import Real
from typing import Any

from bayesmod.errors import InputError, located, require_known, require_type

type DriverTables = str | Sequence[str] | Mapping[str, Mapping[str, Any]] | None


def finite_number(value: object, wanted: str = "a number") -> float:
    """A number, or a fraction in quotes such as "1/12"."""
    try:
        number = Fraction(value.replace(" ", "")) if isinstance(value, str) else value
        if isinstance(number, Real) and not isinstance(number, bool) and math.isfinite(number):
            return float(number)
    except (ValueError, ZeroDivisionError, OverflowError):
        pass
    raise InputError(f"expected {wanted}, but got {value!r:.80}.")


def duration(value: object, where: str) -> float:
    with located(where):
        length = finite_number(value, 'a length of time, such as 1 or "1/12"')
        if length <= 0:
            raise InputError(f"{length:g} is not a length of time. Make it above 0.")
    return length


def options_of(kind: type, options: object) -> Mapping[str, Any]:
    """A table whose keys are all fields of the dataclass `kind`."""
    table: Mapping[str, Any] = require_type(options, Mapping, "a table of options")
    require_known(table, [field.name for field in fields(kind)], "key")
    return table


@dataclass
class DriverTable:
    """How to read one table of drivers. Each row holds from its time until the next row's.

    time: its column of times; by default that of the observations.
    month: a column of months, 1 to 12, if `time` holds whole years.
    step: how long every row holds. Unstated, the last holds as long as the one before it.
    extend: what follows the end: "hold" the last row, "repeat" the table, or repeat its last
        so many units of time. Unstated, a later date is refused.
    lag: each row takes effect this much later than its time.
    """

    time: str | None = None
    month: str | None = None
    step: float | None = None
    extend: str | float | None = None
    lag: float = 0.0

    def __post_init__(self) -> None:
        for key in ("time", "month"):
            with located(key):
                require_type(getattr(self, key) or "", str, "the name of a column")
        if self.step is not None or self.month:
            self.step = duration("1/12" if self.step is None else self.step, "step")
        if isinstance(self.extend, str):
            with located("extend"):
                require_known([self.extend], ("hold", "repeat"), "way to extend")
        elif self.extend is not None:
            self.extend = duration(self.extend, "extend")
        with located("lag"):
            self.lag = finite_number(self.lag)


class Drivers:
    """series: the column that names a site, by which the tables are joined.
    sites: the name of a table with one row for each site.
    drivers: the names of tables with a row for each time, or each site and time. As a mapping,
        each with the options of a `DriverTable`.
    """

    spec_keys = ("series", "sites", "drivers")

    def __init__(
        self, series: str | None = None, sites: str | None = None, drivers: DriverTables = None
    ) -> None:
        for key, value in (("series", series), ("sites", sites)):
            with located(key):
                require_type("" if value is None else value, str, "a name in quotes")
        if sites and not series:
            raise InputError('sites: say which column names a site, as in series = "site".')
        self.series, self.sites = series, sites
        self.tables: dict[str, DriverTable] = {}
        names = [drivers] if isinstance(drivers, str) else drivers or []
        with located("drivers"):
            if not isinstance(names, Mapping):
                require_type(names, Sequence, "the names of tables")
                names = {require_type(name, str, "the name of a table"): {} for name in names}
            if sites in names:
                raise InputError(f"'{sites}' is also the table of sites. Rename one.")
        for name, options in names.items():
            with located(f"drivers.{name}"):
                self.tables[name] = DriverTable(**options_of(DriverTable, options))

    @property
    def side_tables(self) -> tuple[str, ...]:
        return (*([self.sites] if self.sites else []), *self.tables)

    def describe(self) -> list[str]:
        joined = f", joined by {self.series}" if self.series else ""
        lines = [f"sites from the table '{self.sites}'{joined}"] if self.sites else []
        for name, table in self.tables.items():
            options = "".join(f", {key} = {value}" for key, value in asdict(table).items() if value)
            lines.append(f"drivers from the table '{name}', held in steps{options}")
        return lines

    def to_spec(self) -> dict[str, Any]:
        tables = {name: asdict(table) for name, table in self.tables.items()}
        return {"series": self.series, "sites": self.sites, "drivers": tables}
