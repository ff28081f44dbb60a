"""Keeps an answer about thousands of nodes to one screen. `-o json` has everything."""

from collections.abc import Sequence

#: Above this many nodes, those with the same answer share a row.
MOST_ROWS = 24


def alike(name: str, others: int) -> list[str]:
    return [name, f"and {others} more like it"] if others else [name]


def some(lines: Sequence[str], most: int = 8) -> list[str]:
    return list(lines) if len(lines) <= most else [*lines[: most - 1], f"and {len(lines) - most + 1} more"]
