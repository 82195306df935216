"""Read and write table files."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import clevercsv
import pandas as pd

from bayesmod.data.cells import typed_columns
from bayesmod.data.columns import DAY_FIRST, SOURCE
from bayesmod.data.text import decode, read_bytes
from bayesmod.errors import InputError, located, require_known, require_type

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_SAMPLE_LINES = 60
_FORMULA_START = r"^(?=[=+\-@\t\r])"


def read_table(
    path: str | Path,
    *,
    decimal: str | None = None,
    day_first: bool | None = None,
    missing: Sequence[str | float] = (),
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, Parquet or R data file. The index holds line numbers, for messages.

    decimal: "." or ",", where the cells leave it open, as 1,234 does.
    day_first: whether 03/04/2020 is in April, where the cells leave it open.
    missing: further codes for a missing value, such as -9999.
    sheet: which one, in a workbook that has several with data.
    """
    path = Path(path)
    with located(path):
        require_known([decimal] if decimal else [], [".", ","], "decimal mark")
        require_type(day_first or False, bool, "true or false for day_first")
        codes = list(missing) if isinstance(missing, list | tuple) else [missing]
        content = read_bytes(path)
        if path.suffix.lower() == ".parquet":
            table = _read_parquet(content)
        elif path.suffix.lower() in (".rda", ".rdata"):
            table = _read_r_data(content)
        elif path.suffix.lower() in _WORKBOOKS:
            table = typed_columns(_under_header(_workbook_rows(content, sheet)), decimal, True)
        else:
            table = typed_columns(_under_header(_text_rows(content)), decimal)
    table = table.mask(table.isin(codes)) if codes else table
    table.attrs = {SOURCE: str(path)} | ({} if day_first is None else {DAY_FIRST: day_first})
    return table


def _read_parquet(content: bytes) -> pd.DataFrame:
    try:
        table = pd.read_parquet(io.BytesIO(content))
    except (OSError, ValueError) as error:
        raise InputError(f"this is not a Parquet file ({error}). Save it again.") from None
    return table.reset_index(drop=not any(table.index.names))


def _read_r_data(content: bytes) -> pd.DataFrame:
    import rdata

    try:
        parsed = rdata.parser.parse_data(content, extension=".rda")
        objects = rdata.conversion.convert(parsed, default_encoding="utf-8")
    except Exception as error:  # The parser has no error type of its own.
        raise InputError(f"this R data file cannot be read ({error}). Save it as CSV.") from None
    frames = [item for item in objects.values() if isinstance(item, pd.DataFrame)]
    if len(frames) != 1:
        raise InputError(f"it holds {len(frames)} data frames. Save the one you want as CSV.")
    return frames[0].rename(columns=str).reset_index(drop=True)


def _workbook_rows(content: bytes, sheet: str | None) -> dict[int, list[str]]:
    import python_calamine

    try:
        book = python_calamine.load_workbook(io.BytesIO(content))
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(False)
            for name in book.sheet_names
        }
    except python_calamine.CalamineError as error:
        raise InputError(f"this is not a workbook ({error}). Save it again.") from None
    names = [sheet] if sheet else [name for name, rows in sheets.items() if rows]
    require_known(names, sheets, "sheet")
    if len(names) > 1:
        raise InputError(
            f'the sheets {", ".join(names)} all hold data. Name one: sheet = "{names[0]}".'
        )

    def text(cell: object) -> str:
        return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)

    rows = sheets[names[0]] if names else []
    return {line: list(map(text, cells)) for line, cells in enumerate(rows, start=1)}


def _text_rows(content: bytes) -> dict[int, list[str]]:
    lines = io.StringIO(decode(content)).readlines()
    sample = "".join([line for line in lines if line.strip()][:_SAMPLE_LINES])
    dialect = clevercsv.Detector().detect(sample, delimiters=[",", ";", "\t", "|"])
    delimiter = dialect.delimiter if dialect and dialect.delimiter else ","
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows, line = {}, 1
    try:
        for cells in reader:
            rows[line], line = cells, reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line} cannot be read ({error}). Close its quotes.") from None
    return rows


def _under_header(rows: dict[int, list[str]]) -> pd.DataFrame:
    """The cells as text. The header is the first row that is about as full as the table."""
    rows = {line: cells for line, cells in rows.items() if any(map(str.strip, cells))}
    filled = {line: sum(map(bool, map(str.strip, rows[line]))) for line in [*rows][:_SAMPLE_LINES]}
    usual = max(Counter(filled.values()).items(), key=lambda item: item[::-1], default=(0, 0))[0]
    candidates = [line for line, count in filled.items() if count >= max(usual - 1, min(usual, 2))]
    headers = [line for line in candidates if not rows[line][0].startswith("#")] or candidates
    body = {line: cells for line, cells in rows.items() if headers and line > headers[0]}
    if not body:
        raise InputError("the table is empty. It needs a header line and at least one row.")
    header = [name.strip() for name in rows[headers[0]]]
    while not header[-1] and not any(
        "".join(cells[len(header) - 1 :]).strip() for cells in body.values()
    ):
        header.pop()
    width = len(header)
    for line, cells in body.items():
        if len(cells) < width or any(map(str.strip, cells[width:])):
            raise InputError(
                f"line {line} has {len(cells)} cells, but the header on line {headers[0]} has "
                f"{width}. Remove any note, and quote any cell that holds the separator."
            )
    if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
        raise InputError(f"two columns are named '{repeated[0]}'. Rename one.")
    columns = zip(header, zip(*body.values(), strict=False), strict=False)
    index = pd.Index(list(body), name="line")
    return pd.DataFrame({name: cells for name, cells in columns if name}, index, dtype="str")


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
