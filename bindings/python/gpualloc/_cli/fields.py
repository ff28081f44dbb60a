"""Reads objects that may be malformed."""

from typing import Any


def field(value: Any, *keys: str) -> Any:
    """A nested member; None if it is not there."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def full_name(one: dict[str, Any]) -> str:
    return f"{field(one, 'metadata', 'namespace') or ''}/{field(one, 'metadata', 'name') or ''}"


def identity(one: dict[str, Any]) -> tuple[str, str]:
    return str(field(one, "metadata", "namespace") or "default"), str(field(one, "metadata", "name"))
