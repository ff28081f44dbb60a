"""`gpualloc top`"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import click

from ..._types import DeviceUsage, Holder, NamespaceUsage, NodeUsage, Stranded
from .. import options
from ..clusters import load_cluster
from ..output import print_findings, print_json, print_table, say

_HEADERS = ["NODE", "#", "DEVICE", "MODEL", "STATUS", "MIB", "FREE", "CORES", "FREE", "SLOTS", "HOLDERS"]
_STRANDED_BY = {
    "no-memory": "no memory is left on the device",
    "no-cores": "no cores are left on the device",
    "no-slots": "no slot is left on the device",
    "node-cordoned": "the node is cordoned",
    "no-cpu": "no CPU is left on the node",
    "no-host-memory": "no memory is left on the node",
    "no-pods": "the node takes no more pods",
}


@click.command()
@options.files
@options.config
@options.namespace
@options.output
def top(files: Sequence[str], config_file: str | None, namespace: str | None, output: str) -> None:
    """Show what is used, free and stranded, and who holds it.

    With -n, only the devices on which that namespace holds something.
    """
    loaded = load_cluster(files, config_file)
    every = loaded.cluster.usage()
    nodes = [shown for node in every if (shown := _held_by(node, namespace))["devices"]] if namespace else every
    namespaces = [one for one in loaded.cluster.usage_by_namespace() if namespace in (None, one["namespace"])]
    findings = loaded.cluster.findings
    if output == "json":
        print_json({"nodes": nodes, "namespaces": namespaces, "missing_kinds": loaded.missing, "findings": findings})
        return

    devices = [device for node in nodes for device in node["devices"]]
    stranded = [device["stranded"] for device in devices if device["stranded"]]
    if devices:
        print_table(_HEADERS, _rows(every, namespace), right=["#", *_HEADERS[5:10]])
        say()
    if namespaces:
        _print_namespaces(namespaces)
    if stranded:
        _print_stranded(stranded)
    idle = sum(device["status"] == "ready" and not device["holders"] for device in devices)
    say(
        f"{len(devices)} devices on {sum(bool(node['devices']) for node in nodes)} of {len(nodes)} nodes; {idle} idle; "
        f"{sum(one['used']['memory'] for one in devices)} of {sum(one['total']['memory'] for one in devices)} MiB "
        f"in use, and {sum(one['memory'] for one in stranded)} stranded."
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


def _print_namespaces(namespaces: Sequence[NamespaceUsage]) -> None:
    def against(used: int, limit: int | None) -> str:
        return str(used) if limit is None else f"{used} of {limit}"

    rows = [
        [
            one["namespace"],
            one["vendor"],
            one["pods"],
            against(one["used"]["memory"], one["quota"]["memory"]),
            against(one["used"]["cores"], one["quota"]["cores"]),
        ]
        for one in sorted(namespaces, key=lambda one: -one["used"]["memory"])
    ]
    print_table(["NAMESPACE", "VENDOR", "PODS", "MIB", "CORES"], rows, right=["PODS", "MIB", "CORES"])
    say()


def _print_stranded(stranded: Sequence[Stranded]) -> None:
    by_reason: dict[str, list[Stranded]] = defaultdict(list)
    for one in stranded:
        by_reason[one["reason"]].append(one)
    rows = [
        [
            _STRANDED_BY.get(reason, f"the device is {reason}"),
            len(same),
            sum(one["memory"] for one in same),
            sum(one["cores"] for one in same),
        ]
        for reason, same in sorted(by_reason.items())
    ]
    print_table(["STRANDED BECAUSE", "DEVICES", "MIB", "CORES"], rows, right=["DEVICES", "MIB", "CORES"])
    say()
