"""Reads `--config`, and the switches that go with it."""

from typing import Any

import click

from .. import Cluster, Error, vendors
from .documents import label, parse_documents, read_documents
from .output import print_findings

#: Where a command's context keeps the keys of the `scheduler` section that its switches set.
SWITCHES = "gpualloc.switches"
#: The key of the file in HAMi's ConfigMap, and in that of HAMi 2.4.0.
_FILE_KEYS = ("device-config.yaml", "ascend-config.yaml")


def checked_config(source: str | None) -> vendors.Config | None:
    """None if neither a file nor a switch is given. What is wrong in a file is reported with its name."""
    context = click.get_current_context(silent=True)
    switches = context.meta.get(SWITCHES) if context else None
    if not source and not switches:
        return None
    changes, is_config_map = _read_config(source) if source else ({}, False)
    scheduler = changes.get("scheduler") or {}
    if switches and isinstance(scheduler, dict):
        changes["scheduler"] = scheduler | switches
    try:
        config = vendors.config(changes, strict=not is_config_map)
        Cluster(config=config)
    except Error as problem:
        raise Error(f"{source}: {problem}") from None
    print_findings(config.warnings)
    return config


def _items(document: Any) -> list[Any]:
    items = document.get("items") if isinstance(document, dict) else None
    return items if items and isinstance(items, list) else [document]


def _read_config(source: str) -> tuple[dict[str, Any], bool]:
    """HAMi's device configuration, and whether the file has it in a ConfigMap."""
    documents = read_documents(source)
    items = [item for one in documents for item in _items(one)]
    maps = [one.get("data") for one in items if isinstance(one, dict) and one.get("kind") == "ConfigMap"]
    if maps:
        texts = [(key, text) for data in maps if isinstance(data, dict) for key, text in data.items()]
        named = next(filter(None, ([one for one in texts if one[0] == key] for key in _FILE_KEYS)), texts)
        if len(named) != 1:
            raise Error(f"{label(source)}: expected one ConfigMap with the key device-config.yaml")
        key, text = named[0]
        documents = parse_documents(str(text), f"{label(source)}: {key}")
    elif kinds := sorted({str(one["kind"]) for one in items if isinstance(one, dict) and "kind" in one}):
        raise Error(
            f"{label(source)}: expected a ConfigMap or HAMi's device configuration; it has the kinds {kinds[:5]}"
        )
    if len(documents) != 1 or not isinstance(documents[0], dict):
        raise Error(f"{label(source)}: expected one mapping, HAMi's device configuration")
    return documents[0], bool(maps)
