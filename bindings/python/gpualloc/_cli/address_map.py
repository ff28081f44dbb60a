"""Draws an address space as one line of letters."""

import ipaddress
import string
from collections import Counter
from collections.abc import Mapping, Sequence

from .._types import IpRange

WIDTH = 64
#: A space is cut short to the part in use when that is less than this share of it.
_ZOOM = 8
_LETTERS = string.ascii_uppercase + string.digits

Span = tuple[int, int]


def letter(position: int) -> str:
    return _LETTERS[position] if position < len(_LETTERS) else "#"


def draw(space: str, held: Mapping[str, Sequence[IpRange]], excluded: Sequence[IpRange]) -> list[str]:
    """The map and its legend. A cell shows the cluster that has most of it, or `x` for excluded, or `.` for free."""
    network = ipaddress.ip_network(space, strict=False)
    first, size = int(network[0]), network.num_addresses
    marks = [(letter(at), span) for at, ranges in enumerate(held.values()) for span in _spans(ranges, network)]
    if marks:
        low, high = min(span[0] for _, span in marks), max(span[1] for _, span in marks)
        used = max(WIDTH, 1 << (low ^ high).bit_length())
        if used * _ZOOM <= size:
            first, size = low - low % used, used
    width = min(WIDTH, size)
    step = size // width
    cells: list[Counter[str]] = [Counter() for _ in range(width)]
    for mark, (start, end) in [("x", span) for span in _spans(excluded, network)] + marks:
        for at in range(max(0, (start - first) // step), min(width - 1, (end - first) // step) + 1):
            cell = first + at * step
            cells[at][mark] += min(end, cell + step - 1) - max(start, cell) + 1
    line = "".join(_mark(cell, step) for cell in cells)
    address = type(network[0])
    scale = f"each cell is {step:,} address{'' if step == 1 else 'es'}"
    part = "" if size == network.num_addresses else f"; only the part in use of {space} is drawn"
    return [f"{address(first)} [{line}] {address(first + size - 1)}", f"x excluded, . free; {scale}{part}"]


def _mark(cell: Counter[str], step: int) -> str:
    if cell["x"] == step:
        return "x"
    clusters = [mark for mark, _ in cell.most_common() if mark != "x"]
    return clusters[0] if clusters else "x" if cell["x"] * 2 >= step else "."


def _spans(ranges: Sequence[IpRange], network: ipaddress.IPv4Network | ipaddress.IPv6Network) -> list[Span]:
    """The ranges that start in the network, as numbers, with overlaps joined."""
    pairs = ((ipaddress.ip_address(one["startIP"]), ipaddress.ip_address(one["endIP"])) for one in ranges)
    spans: list[Span] = []
    for start, end in sorted((int(start), int(end)) for start, end in pairs if start in network):
        if spans and start <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(end, spans[-1][1])
        else:
            spans.append((start, end))
    return spans
