"""`gpualloc top`"""

from collections.abc import Iterator, Sequence
from typing import Literal

import click

from ..._types import DeviceUsage, Holder, NodeUsage
from .. import options
from ..clusters import load_cluster
from ..output import print_findings, print_json, print_table, say

_HEADERS = ["NODE", "#", "DEVICE", "MODEL", "STATUS", "MIB", "FREE", "CORES", "FREE", "SLOTS", "HOLDERS"]
_SIDES: tuple[Literal["used"], Literal["total"]] = ("used", "total")


@click.command()
@options.files
@options.config
@options.namespace
@options.output
def top(files: Sequence[str], config_file: str | None, namespace: str | None, output: str) -> None:
    """Show what is used and free on each device, and who holds it.

    With -n, only the devices on which that namespace holds something.
    """
    loaded = load_cluster(files, config_file)
    every = loaded.cluster.usage()
    nodes = [shown for node in every if (shown := _held_by(node, namespace))["devices"]] if namespace else every
    findings = loaded.cluster.findings
    if output == "json":
        print_json({"nodes": nodes, "missing_kinds": loaded.missing, "findings": findings})
        return

    devices = [device for node in nodes for device in node["devices"]]
    if devices:
        print_table(_HEADERS, _rows(every, namespace), right=["#", *_HEADERS[5:10]])
        say()
    used, total = (sum(device[side]["memory"] for device in devices) for side in _SIDES)
    idle = sum(device["status"] == "ready" and not device["holders"] for device in devices)
    say(
        f"{len(devices)} devices on {sum(bool(node['devices']) for node in nodes)} of {len(nodes)} nodes; "
        f"{idle} idle; {used} of {total} MiB in use."
    )
    for note in loaded.notes(["Node", "Pod"]):
        say(note)
    print_findings(findings)


def _is_shown(device: DeviceUsage, namespace: str | None) -> bool:
    return not namespace or any(holder["namespace"] == namespace for holder in device["holders"])


def _held_by(node: NodeUsage, namespace: str) -> NodeUsage:
    return {"name": node["name"], "devices": [one for one in node["devices"] if _is_shown(one, namespace)]}


def _holder(holder: Holder) -> str:
    return f"{holder['namespace']}/{holder['name']} ({holder['memory']} MiB, {holder['cores']} cores)"


def _rows(nodes: Sequence[NodeUsage], namespace: str | None) -> Iterator[list[object]]:
    for node in nodes:
        # The short form of the CSV register gives every device the index 0.
        numbered = len({(one["vendor"], one["index"]) for one in node["devices"]}) == len(node["devices"])
        for position, device in enumerate(node["devices"]):
            if not _is_shown(device, namespace):
                continue
            used, free = device["used"], device["free"]
            yield [
                node["name"],
                device["index"] if numbered else position,
                device["id"],
                device["model"],
                device["status"],
                used["memory"],
                free["memory"],
                used["cores"],
                free["cores"],
                f"{used['slots']}/{device['total']['slots']}",
                [_holder(holder) for holder in device["holders"]],
            ]
