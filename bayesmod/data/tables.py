"""Read and write table files."""

import csv
import io
import re
from pathlib import Path

import charset_normalizer
import pandas as pd

from bayesmod.data.columns import MISSING, SOURCE
from bayesmod.errors import InputError, located

_CODE = re.compile(r"0\d")
_FORMULA_START = r"^(?=[=+\-@\t\r])"


def read_table(path: str | Path) -> pd.DataFrame:
    """Read a CSV or TSV file. The index holds line numbers, for messages to point at."""
    path = Path(path)
    with located(path):
        try:
            content = path.read_bytes()
        except OSError as error:
            raise InputError(f"{error.strerror}. Check the path of the table.") from None
        encodings = ["utf_8", "utf_16", "cp1252"]
        text = charset_normalizer.from_bytes(content, cp_isolation=encodings, threshold=1).best()
        if text is None:
            raise InputError("this is not a text table. Save it as CSV in UTF-8.")
        table = _parse(str(text))
    table.attrs[SOURCE] = str(path)
    return table


def _parse(text: str) -> pd.DataFrame:
    delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter)
    numbered = ((reader.line_num, cells) for cells in reader)
    rows = {line: cells for line, cells in numbered if any(map(str.strip, cells))}
    if len(rows) < 2:
        raise InputError("the table is empty. It needs a header line and at least one row.")
    header = [name.strip() for name in rows.pop(min(rows))]
    for line, cells in rows.items():
        if len(cells) != len(header):
            raise InputError(
                f"line {line} has {len(cells)} cells, but the header has {len(header)}. "
                "Quote any cell that holds the separator."
            )
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"two columns are named '{repeated[0]}'. Rename one.")
    columns = zip(header, zip(*rows.values(), strict=True), strict=True)
    typed = {name: _typed(cells) for name, cells in columns if name}
    return pd.DataFrame(typed, index=pd.Index(list(rows), name="line"))


def _typed(cells: tuple[str, ...]) -> list[float] | list[int] | list[str | None]:
    """Numbers if every cell is one. Codes such as 007 stay text."""
    stripped = [cell.strip() for cell in cells]
    if not any(map(_CODE.match, stripped)):
        try:
            return [int(cell) for cell in stripped]
        except ValueError:
            pass
        try:
            return [float("nan" if cell.lower() in MISSING else cell) for cell in stripped]
        except ValueError:
            pass
    return [cell or None for cell in stripped]


def write_table(table: pd.DataFrame, path: str | Path) -> None:
    """Write a CSV file in which no text is taken for a formula by a spreadsheet."""
    safe = table.copy()
    for name in safe.select_dtypes(exclude=["number", "bool", "datetime"]):
        text = safe[name].astype("str")
        is_number = pd.to_numeric(text, errors="coerce").notna()
        safe[name] = text.where(is_number, text.str.replace(_FORMULA_START, "'", regex=True))
    safe.columns = [re.sub(_FORMULA_START, "'", str(name)) for name in safe.columns]
    try:
        safe.to_csv(path, index=False)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error}). Choose another path.") from None
