"""Tables as kubectl lays them out, in 120 columns unless `-o wide` is given."""

from collections.abc import Iterable, Sequence
from itertools import chain, zip_longest

import click
from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from .output import plain, say

#: Where a command's context keeps whether `--no-headers` was given.
NO_HEADERS = "gpualloc.no_headers"
_WIDTH = 120
_GAP = "  "
#: The other columns are shortened to leave the last one this much, if it needs it.
_LAST_COLUMN = 48
#: No cell is shortened to less.
_SHORTEST = 16
#: With `-o wide` a longer cell sticks out, rather than padding every other row to its width.
_WIDEST_COLUMN = 320


def has_headers() -> bool:
    return not click.get_current_context().meta.get(NO_HEADERS)


def print_table(
    headers: Sequence[str],
    rows: Iterable[Sequence[object]],
    *,
    right: Sequence[str] = (),
    wide_only: Sequence[str] = (),
    expendable: Sequence[str] = (),
    wrap: bool = True,
) -> None:
    """A cell that is a list is shown one item a line. The columns named in `right` are right-aligned.

    To fit, cells lose their middle, first those of the `expendable` columns. The last column is wrapped instead.
    """
    wide = click.get_current_context().params.get("output") == "wide"
    shown = [at for at, header in enumerate(headers) if wide or header not in wide_only]
    headers = [headers[at] for at in shown]
    cells = [[_lines(row[at]) for at in shown] for row in rows]
    widths = [max(map(cell_len, chain([header], *(row[at] for row in cells)))) for at, header in enumerate(headers)]
    if wide:
        widths = [min(width, _WIDEST_COLUMN) for width in widths]
    elif (fitted := _fitted(headers, widths, expendable)) != widths:
        widths, wrapper = fitted, Console() if wrap else None
        for row in cells:
            if wrapper:
                row[-1] = [part for text in row[-1] for part in _wrapped(text, widths[-1], wrapper)]
            row[:] = [[_shortened(text, width) for text in cell] for cell, width in zip(row, widths, strict=True)]

    def line(texts: Sequence[str]) -> str:
        gaps = (" " * (width - cell_len(text)) for text, width in zip(texts, widths, strict=True))
        columns = zip(headers, texts, gaps, strict=True)
        return _GAP.join(gap + text if header in right else text + gap for header, text, gap in columns).rstrip()

    # Laid out here: rich's Table takes minutes for 40,000 rows.
    if has_headers():
        say(line(headers), "bold")
    click.echo("".join(line(texts) + "\n" for row in cells for texts in zip_longest(*row, fillvalue="")), nl=False)


def _lines(cell: object) -> list[str]:
    return list(map(plain, cell)) if isinstance(cell, list) else [plain(cell)]


def _fitted(headers: Sequence[str], natural: Sequence[int], expendable: Sequence[str]) -> list[int]:
    room = _WIDTH - len(_GAP) * (len(headers) - 1)
    *widths, last = (min(width, room) for width in natural)
    while sum(widths) + min(last, _LAST_COLUMN) > room:
        long = [at for at, width in enumerate(widths) if width > max(_SHORTEST, len(headers[at]))]
        if not long:
            break
        widths[max(long, key=lambda at: (headers[at] in expendable, widths[at]))] -= 1
    return [*widths, min(last, max(room - sum(widths), len(headers[-1])))]


def _shortened(text: str, width: int) -> str:
    if cell_len(text) <= width:
        return text
    tail = (width - 3) // 2
    return set_cell_size(text, width - 3 - tail) + "..." + set_cell_size(text[::-1], tail)[::-1]


def _wrapped(text: str, width: int, console: Console) -> list[str]:
    if cell_len(text) <= width:
        return [text]
    first, *rest = (line.plain.rstrip() for line in Text(text).wrap(console, width - len(_GAP), overflow="fold"))
    return [first, *(_GAP + line for line in rest)]
