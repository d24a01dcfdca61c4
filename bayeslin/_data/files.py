"""Read CSV, TSV, Excel and Parquet into a table whose index is each row's place in the file."""

import csv
import io
import itertools
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer
import pandas as pd

from bayeslin._core import limits
from bayeslin._core.errors import BayeslinError, listing, suggestion
from bayeslin._data import cells, layout
from bayeslin._data.examples import example
from bayeslin._data.table import Table

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252", "gb18030"]
_SEPARATORS = "\t;|,"
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_SAMPLE = 200


@dataclass(frozen=True)
class Reading:
    """Overrides for what is otherwise found from the file."""

    encoding: str | None = None
    sep: str | None = None
    decimal: str | None = None
    sheet: str | None = None


def read(source: str, options: Reading) -> Table:
    if source.startswith("example:"):
        return Table(example(source.removeprefix("example:")))
    path = Path(source)
    readers = {".parquet": _parquet, ".pq": _parquet, **dict.fromkeys(_WORKBOOKS, _workbook)}
    try:
        size = path.stat().st_size
        limits.check(size, limits.FILE_BYTES, f"bytes in '{path}'", "Use a sample of its rows.")
        if not size and path.is_file():
            raise BayeslinError(f"'{path}' is empty.")
        table = readers.get(path.suffix.lower(), _text)(path, options)
    except OSError as error:
        raise BayeslinError(f"Cannot read '{path}': {error.strerror or error}.") from error
    if table.frame.empty:
        raise BayeslinError(f"'{path}' has no rows of data under its header.")
    return table


def _text(path: Path, options: Reading) -> Table:
    text, notices = _decode(path, options.encoding)
    separator = {"\\t": "\t", "tab": "\t"}.get(options.sep or "", options.sep)
    if separator and len(separator) > 1:
        raise BayeslinError(f"The separator must be one character, or 'tab', not '{separator}'.")
    try:
        separator = separator or _separator(text)
        top = _first_rows(text, separator)
        header = layout.header_row(top, path.name)
        body = top[header + 1 :]
        decimal = options.decimal or cells.decimal_mark(itertools.chain(*body), separator)
        names = layout.names_over(top[header], body)
        frame = pd.read_csv(
            io.BytesIO(text.encode()),
            sep=separator,
            skiprows=header + 1,
            # The spare column catches a row with one cell too many.
            names=range(len(names) + 1),
            index_col=False,
            dtype=None if decimal == "." else str,
            keep_default_na=False,
            na_values=["", "NA"],
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
        )
    except (csv.Error, pd.errors.ParserError) as error:
        raise BayeslinError(
            f"'{path}' is not a regular table: {str(error).rpartition('error: ')[2].strip()}. "
            "Look for a stray separator or quote there, or give the separator with --sep."
        ) from error
    frame.index += header + 2
    if (overflow := frame.pop(len(names)).first_valid_index()) is not None:
        raise BayeslinError(
            f"Row {overflow} of '{path}' has more cells than the header. Put quotes around any "
            f"cell that contains {separator!r}."
        )
    return layout.tidy(frame, names, decimal, notices)


def _decode(path: Path, encoding: str | None) -> tuple[str, list[str]]:
    content = path.read_bytes()
    try:
        if encoding:
            text, notices = content.decode(encoding), []
        else:
            found = charset_normalizer.from_bytes(
                content, cp_isolation=_ENCODINGS, threshold=1
            ).best()
            text = "\0" if found is None else str(found)
            legacy = found and not found.encoding.startswith(("utf", "ascii")) and found.encoding
            notices = [f"Read as {legacy}. If names look wrong, give --encoding."] if legacy else []
    except (LookupError, UnicodeError) as error:
        raise BayeslinError(f"Cannot read '{path}' with --encoding {encoding}: {error}.") from error
    if "\0" in text:
        raise BayeslinError(
            f"'{path}' is a binary file, or text in an encoding that needs --encoding. "
            "Excel and Parquet files need their usual extension."
        )
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"), notices


def _first_rows(text: str, separator: str) -> list[list[str]]:
    lines = io.StringIO(text[:20_000_000])
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in itertools.islice(reader, _SAMPLE)]


def _separator(text: str) -> str:
    """The one that cuts the most rows into the same number of cells."""

    def regular_rows(separator: str) -> int:
        widths = Counter(len(row) for row in _first_rows(text, separator) if any(row))
        width, rows = max(widths.items(), key=lambda pair: pair[::-1], default=(0, 0))
        return rows * (width > 1)

    best = max(_SEPARATORS, key=regular_rows)
    return best if regular_rows(best) or regular_rows(" ") < 3 else " "


def _workbook(path: Path, options: Reading) -> Table:
    from python_calamine import CalamineError

    try:
        with pd.ExcelFile(path, engine="calamine") as book:
            chosen = _sheet_names([str(name) for name in book.sheet_names], options.sheet)
            sheets = pd.read_excel(book, chosen, header=None, dtype=object, keep_default_na=False)
    except CalamineError as error:
        raise BayeslinError(f"'{path}' is damaged, locked or not a workbook: {error}.") from error
    # A cover sheet of notes has a single column.
    name = next((name for name in chosen if min(sheets[name].shape) > 1), chosen[0])
    grid, notices = sheets[name], []
    if len(chosen) > 1:
        notices.append(f"Read the sheet '{name}' of {listing(chosen)}. --sheet chooses another.")
    top = [[str(cell).strip() for cell in row] for row in grid.head(_SAMPLE).to_numpy()]
    header = layout.header_row(top, path.name)
    body = grid.iloc[header + 1 :].set_axis(grid.index[header + 1 :] + 1)
    typed = (cell.strip() for cell in body.head(_SAMPLE).to_numpy().flat if isinstance(cell, str))
    decimal = options.decimal or cells.decimal_mark(typed, "\t")
    return layout.tidy(body.mask(body == "").infer_objects(), top[header], decimal, notices)


def _sheet_names(names: list[str], wanted: str | None) -> list[str]:
    if wanted is None:
        return names
    by_key = {str(place): name for place, name in enumerate(names, 1)}
    by_key |= {cells.key(name): name for name in names}
    if cells.key(wanted) not in by_key:
        raise BayeslinError(f"There is no sheet '{wanted}'. {suggestion(wanted, names)}")
    return [by_key[cells.key(wanted)]]


def _parquet(path: Path, options: Reading) -> Table:
    import pyarrow.parquet

    try:
        shape = pyarrow.parquet.read_metadata(path)
        limits.check_shape(shape.num_rows, shape.num_columns - 1)
        frame = pd.read_parquet(path)
    except pyarrow.ArrowException as error:
        raise BayeslinError(f"'{path}' is damaged or not a Parquet file: {error}") from error
    frame.index = pd.RangeIndex(1, len(frame) + 1)
    return layout.tidy(frame, [str(name).strip() for name in frame], options.decimal or ".", [])
