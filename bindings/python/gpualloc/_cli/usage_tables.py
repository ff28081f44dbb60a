"""The tables of `gpualloc top`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from .._types import DeviceUsage, HostUsage, NamespaceUsage, NodeUsage, ResourceUsage, Stranded
from .output import say
from .tables import has_headers, print_table

_STRANDED_BY = {
    "no-memory": "no memory is left on the device",
    "no-cores": "no cores are left on the device",
    "no-slots": "no slot is left on the device",
    "node-down": "the node is down",
    "node-cordoned": "the node is cordoned",
    "no-cpu": "no CPU is left on the node",
    "no-host-memory": "no memory is left on the node",
    "no-pods": "the node takes no more pods",
    "no-allocatable": "the node's allocatable count is used up",
}


def is_shown(held: DeviceUsage | ResourceUsage, namespace: str | None) -> bool:
    return not namespace or any(holder["namespace"] == namespace for holder in held["holders"])


def _print(headers: Sequence[str], rows: Sequence[Sequence[object]], **layout: Any) -> None:
    if rows:
        print_table(headers, rows, **layout)
    if rows and has_headers():
        say()


def print_devices(nodes: Sequence[NodeUsage], namespace: str | None) -> None:
    headers = ["NODE", "#", "DEVICE", "MODEL", "STATUS", "MIB", "FREE", "CORES", "FREE-CORES", "SLOTS", "HOLDERS"]
    rows = [row for node in nodes for row in _device_rows(node, namespace)]
    _print(headers, rows, right=["#", *headers[5:10]], wide_only=["MODEL", "FREE-CORES"], expendable=["DEVICE"])
    headers = ["NODE", "DRIVER", "POOL", "DEVICE", "MODEL", "STATUS", "MIB", "FREE", "HOLDERS"]
    rows = [row for node in nodes for row in _claimed_rows(node, namespace)]
    _print(headers, rows, right=["MIB", "FREE"], wide_only=["POOL", "MODEL"], expendable=["DRIVER"])


def _claimed_rows(node: NodeUsage, namespace: str | None) -> Iterator[list[object]]:
    for device in node["devices"]:
        if "pool" in device and is_shown(device, namespace):
            status = "node-down" if node["status"] == "down" else device["status"]
            amounts = [device[part]["memory"] if device["total"]["memory"] else "-" for part in ("used", "free")]
            holders = [
                f"{one['namespace']}/{name}"
                for one in device["holders"]
                for name in one["pods"] or [f"{one['name']} (claim)"]
            ]
            yield [
                node["name"],
                device["vendor"],
                device["pool"],
                device["id"],
                device["model"] or "-",
                status,
                *amounts,
                holders,
            ]


def _device_rows(node: NodeUsage, namespace: str | None) -> Iterator[list[object]]:
    # The short form of the CSV register gives every device the index 0.
    numbered = len({(one["vendor"], one["index"]) for one in node["devices"]}) == len(node["devices"])
    for position, device in enumerate(node["devices"]):
        if "pool" in device or not is_shown(device, namespace):
            continue
        used, free, unit = device["used"], device["free"], device.get("memory_unit", "")
        yield [
            node["name"],
            device["index"] if numbered else position,
            device["id"],
            device["model"],
            "node-down" if node["status"] == "down" else device["status"],
            f"{used['memory']}{unit}",
            f"{free['memory']}{unit}",
            used["cores"],
            free["cores"],
            f"{used['slots']}/{device['total']['slots']}",
            [
                f"{one['namespace']}/{one['name']} ({one['memory']}{unit or ' MiB'}, {one['cores']} cores)"
                for one in device["holders"]
            ],
        ]


def print_resources(nodes: Sequence[NodeUsage]) -> None:
    headers = ["NODE", "RESOURCE", "MODEL", "MIB", "SHARING", "STATUS", "USED", "FREE", "HOLDERS"]
    rows = [
        [
            node["name"],
            resource["name"],
            resource["model"] or "-",
            resource["memory"] or "-",
            resource["sharing"] or "-",
            _status(resource),
            resource["used"],
            resource["free"],
            [f"{one['namespace']}/{one['name']} ({one['count']})" for one in resource["holders"]],
        ]
        for node in nodes
        for resource in node["resources"]
    ]
    _print(headers, rows, right=["MIB", "USED", "FREE"], wide_only=["MODEL", "MIB"])


def _status(resource: ResourceUsage) -> str:
    withheld = resource["capacity"] - resource["allocatable"]
    if resource["allocatable"] == 0:
        return "withdrawn"
    return resource["stranded"] or (f"{withheld}-unhealthy" if withheld > 0 else "ready")


def print_nodes(nodes: Sequence[NodeUsage]) -> None:
    def percent(host: HostUsage) -> str:
        return f"{100 * host['used'] // host['allocatable']}%" if host["allocatable"] else "-"

    def shared(node: NodeUsage) -> list[object]:
        sums = node["totals"]
        amounts = [sums["devices"], sums["idle"], sums["used"]["memory"], sums["free"]["memory"], sums["used"]["cores"]]
        return [amount if sums["devices"] else "-" for amount in amounts]

    def models(node: NodeUsage) -> str:
        names = [*(one["model"] for one in node["devices"]), *(one["model"] for one in node["resources"])]
        return ",".join(sorted({name for name in names if name})) or "-"

    headers = ["NODE", "STATUS", "DEVICES", "IDLE", "MIB", "FREE", "CORES", "CPU", "MEMORY", "PODS", "MODEL", "COUNTED"]
    rows = [
        [
            node["name"],
            node["status"],
            *shared(node),
            percent(node["cpu"]),
            percent(node["memory"]),
            node["pods"]["used"],
            models(node),
            ",".join(f"{one['name']}={one['used']}/{one['allocatable']}" for one in node["resources"]) or "-",
        ]
        for node in nodes
    ]
    _print(headers, rows, right=headers[2:10], wide_only=["CORES", "PODS", "MODEL"], wrap=False)


def print_namespaces(namespaces: Sequence[NamespaceUsage]) -> None:
    def against(used: int, limit: int | None) -> str:
        return str(used) if limit is None else f"{used} of {limit}"

    ordered = sorted(namespaces, key=lambda one: (-one["used"]["memory"], -one["used"]["slots"]))
    shared = [
        [
            one["namespace"],
            one["vendor"],
            one["pods"],
            against(one["used"]["memory"], one["quota"]["memory"]) + one.get("memory_unit", ""),
            against(one["used"]["cores"], one["quota"]["cores"]),
        ]
        for one in ordered
        if "/" not in one["vendor"]
    ]
    counted = [
        [one["namespace"], one["vendor"], one["pods"], one["used"]["slots"]] for one in ordered if "/" in one["vendor"]
    ]
    _print(["NAMESPACE", "VENDOR", "PODS", "MIB", "CORES"], shared, right=["PODS", "MIB", "CORES"])
    _print(["NAMESPACE", "RESOURCE", "PODS", "USED"], counted, right=["PODS", "USED"])


def print_stranded(nodes: Sequence[NodeUsage]) -> None:
    by_reason: dict[str, list[Stranded]] = defaultdict(list)
    for device in (device for node in nodes for device in node["devices"]):
        if stranded := device["stranded"]:
            by_reason[stranded["reason"]].append({**stranded, "memory": 0} if "memory_unit" in device else stranded)
    rows = [
        [
            _STRANDED_BY.get(reason, f"the device is {reason}"),
            len(same),
            sum(one["memory"] for one in same),
            sum(one["cores"] for one in same),
        ]
        for reason, same in sorted(by_reason.items())
    ]
    _print(["STRANDED BECAUSE", "DEVICES", "MIB", "CORES"], rows, right=["DEVICES", "MIB", "CORES"])


def totals(nodes: Sequence[NodeUsage]) -> list[str]:
    """A sentence for the shared devices, and one for each counted resource."""
    by_name: dict[str, list[ResourceUsage]] = defaultdict(list)
    for resource in (one for node in nodes for one in node["resources"]):
        by_name[resource["name"]].append(resource)
    lines = [
        f"{name} on {len(same)} of {len(nodes)} nodes: "
        f"{sum(one['used'] for one in same)} of {sum(one['allocatable'] for one in same)} in use, "
        f"and {sum(one['free'] for one in same if one['stranded'])} stranded."
        for name, same in sorted(by_name.items())
    ]
    devices = [device for node in nodes for device in node["devices"]]
    if lines and not devices:
        return lines
    idle = sum(one["idle"] for one in devices)
    in_mib = [one for one in devices if "memory_unit" not in one]
    return [
        f"{len(devices)} devices on {sum(bool(node['devices']) for node in nodes)} of {len(nodes)} nodes; {idle} idle; "
        f"{sum(one['used']['memory'] for one in in_mib)} of {sum(one['total']['memory'] for one in in_mib)} MiB "
        f"in use, and {sum(one['stranded']['memory'] for one in in_mib if one['stranded'])} stranded.",
        *lines,
    ]
