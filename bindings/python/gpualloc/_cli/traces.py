"""Reads the CSV files of a packing trace, also as a spreadsheet saves them."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal

from .. import Error
from .documents import label, read_text

#: The columns that hold whole numbers, and those that hold text, which may be left out.
NODE_COLUMNS = (("cpu_milli", "memory_mib", "gpu"), ("sn", "model"))
POD_COLUMNS = (("cpu_milli", "memory_mib", "num_gpu", "gpu_milli"), ("name", "gpu_spec"))
#: Whole numbers that may be left out or empty: the seconds from which a lifetime is taken.
TIME_COLUMNS = ("creation_time", "scheduled_time", "deletion_time")
MOST_LINES = 2_000_000

_PLAIN = re.compile(r"\+?(\d{1,18})(?:[.,]0{1,2}|[.,]0{4,})?", re.ASCII)
_EXPONENT = re.compile(r"\d(?:\.\d{1,17})?[eE]\+?[01]?\d", re.ASCII)
_GROUPED = re.compile(r"[1-9]\d{0,2}([,. '\u00a0\u202f\u2019])\d{3}(?:\1\d{3}){0,4}(?:(?!\1)[.,]0+)?", re.ASCII)


def read_table(
    source: str, numbers: Sequence[str], texts: Sequence[str], optional: Sequence[str] = ()
) -> list[dict[str, object]]:
    """The rows below the header, which is the first row that names every column of `numbers`."""
    name = label(source)
    text = read_text(source)
    if max(text.count("\n"), text.count("\r")) > MOST_LINES:
        raise Error(f"{name}: has more than the limit of {MOST_LINES} lines")
    try:
        for delimiter in ",;\t|":
            rows = _rows(text, delimiter)
            for line, cells in rows:
                header = [re.sub(r"[\s-]+", "_", cell.lower()) for cell in cells]
                if set(numbers) <= set(header):
                    return _records(rows, header, numbers, texts, optional, name)
                if line > 50:
                    break
    except csv.Error as cause:
        raise Error(f"{name}: not valid CSV: {cause}") from None
    raise Error(f"{name}: no header row has the columns {', '.join(numbers)}")


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=delimiter != "\t")
    for row in reader:
        cells = [cell.strip() for cell in row]
        if any(cells):
            yield reader.line_num, cells


def _records(
    rows: Iterator[tuple[int, list[str]]],
    header: list[str],
    numbers: Sequence[str],
    texts: Sequence[str],
    optional: Sequence[str],
    name: str,
) -> list[dict[str, object]]:
    for column in (*numbers, *texts, *optional):
        if header.count(column) > 1:
            raise Error(f"{name}: the header names the column {column} twice")
    records: list[dict[str, object]] = []
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise Error(f"{name}: line {line} has {len(cells)} cells, and the header {len(header)}")
        if cells[0].lower().rstrip(":") in ("total", "totals", "sum", "grand total"):
            raise Error(f"{name}: line {line}: {cells[0]!r} looks like a row of totals; remove or rename it")
        row = dict(zip(header, cells, strict=False))
        record: dict[str, object] = {column: row.get(column, "") for column in texts}
        given = (*numbers, *filter(row.get, optional))
        records.append(
            record | {column: _whole(row.get(column, ""), f"{name}: line {line}: {column}") for column in given}
        )
    return records


def _whole(cell: str, where: str) -> int:
    """Takes a zero fraction, an exponent and groups of thousands."""
    if plain := _PLAIN.fullmatch(cell):
        return int(plain[1])
    if _EXPONENT.fullmatch(cell) and (number := Decimal(cell)) == int(number):
        return int(number)
    if re.fullmatch(r"\d{1,3}\.000", cell):
        raise Error(f"{where}: {cell!r} could be ones or thousands; save the numbers with no separators")
    if grouped := _GROUPED.fullmatch(cell):
        digits = cell.replace(grouped[1], "")
        return int(re.split("[.,]", digits)[0])
    raise Error(f"{where}: {cell!r} is not a whole number from 0")
