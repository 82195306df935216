"""Decide which columns of a file are numbers, and how those are written."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesmod.data.columns import MISSING

_SPACES = "[ \u00a0\u202f\u2009'\u2019]"
_PLAIN, _WHOLE = r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?", "-?[0-9]{1,18}"


def _matches(array: pa.Array, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(array, f"^{pattern}$")).as_py())


def _number_pattern(decimal: str, thousands: str) -> str:
    """Codes with a leading zero, such as 007, are not numbers."""
    whole = rf"(0|[1-9][0-9]*|[1-9][0-9]{{0,2}}(([{thousands}]|{_SPACES})[0-9]{{3}})+)"
    return rf"[+-]?({whole}([{decimal}][0-9]*)?|[{decimal}][0-9]+)([eE][+-]?[0-9]+)?"


_PATTERNS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def typed_columns(
    cells: pd.DataFrame, decimal: str | None, from_workbook: bool = False
) -> pd.DataFrame:
    """Numbers where a whole column is numbers or missing, and else its text.

    A column such as 1,234 that could be read both ways follows the rest of the table. Where
    that does not settle it, it stays text, and using it as numbers names the ambiguity.
    """
    arrays = {name: pa.array(cells[name]) for name in cells}
    if decimal != "," and all(_matches(array, _PLAIN) for array in arrays.values()):
        # The common case, a file of nothing but plain numbers, is quicker this way.
        kinds = {
            name: "int64" if _matches(item, _WHOLE) else "float64" for name, item in arrays.items()
        }
        return pd.DataFrame(
            {name: np.asarray(arrays[name].cast(kinds[name])) for name in cells}, cells.index
        )

    columns = {name: cells[name].str.strip() for name in cells}
    present = {
        name: text[~text.str.lower().isin(MISSING)].str.replace("\u2212", "-")
        for name, text in columns.items()
    }
    readings = {
        name: {mark for mark in decimal or _PATTERNS if text.str.fullmatch(_PATTERNS[mark]).all()}
        for name, text in present.items()
    }
    certain = {mark for marks in readings.values() if len(marks) == 1 for mark in marks}

    for name, text in present.items():
        marks = readings[name]
        if (
            len(marks) > 1
            and (from_workbook or certain != {","})
            and not text.str.contains(",").any()
        ):
            marks = {"."}
        elif len(marks) > 1:
            marks = certain
        if len(marks) == 1 and (len(text) or not columns[name].str.isupper().all()):
            columns[name] = _as_numbers(text, *marks).reindex(cells.index)
        else:
            columns[name] = columns[name].mask(columns[name] == "")
    return pd.DataFrame(columns, cells.index)


def _as_numbers(text: pd.Series, decimal: str) -> pd.Series:
    plain = text.str.replace(f"[^0-9eE+{decimal}-]", "", regex=True).str.replace(decimal, ".")
    whole = len(plain) and plain.str.fullmatch(_WHOLE).all()
    return plain.astype("int64" if whole else "float64")
