"""Gathers what `gpualloc ipam` shows, as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .. import Error, Refused, dpf
from .._types import Finding
from .dpu_clusters import POOL_KINDS
from .fields import field, full_name

Data = dict[str, Any]
ASSUMED_CLUSTER = "assumed/cluster"


@dataclass(frozen=True)
class Setting:
    """What is known besides the DPUServiceIPAMs."""

    named: Sequence[str]
    dpu_clusters: Sequence[Data]
    inside: dict[str, list[Data]]
    example_nodes: int
    relocate: bool

    def clusters(self, ipam: Data) -> tuple[list[str], list[str], str | None]:
        """The selected clusters, the draining ones, and what had to be assumed."""
        entries = field(ipam, "status", "dpuClusterAllocations")
        recorded = [str(field(entry, "dpuCluster")) for entry in entries] if isinstance(entries, list) else []
        if self.named:
            return list(self.named), [], None
        if not self.dpu_clusters:
            known = sorted({*recorded, *self.inside})
            what = "the clusters of the status and of --inside" if known else f"one cluster, {ASSUMED_CLUSTER}"
            return known or [ASSUMED_CLUSTER], [], f"no DPUCluster and no --cluster was given: assuming {what}"
        selected = dpf.select_clusters(ipam, self.dpu_clusters)
        orphans = self.inside.keys() & recorded  # They may have lost their DPUCluster and kept their pool.
        others = sorted({*map(full_name, self.dpu_clusters), *orphans} - set(selected))
        draining = [name for name in others if (self.owned(ipam, name) if name in self.inside else name in recorded)]
        return selected, draining, None

    def pools(self, cluster: str) -> list[Data]:
        return [one for one in self.inside.get(cluster, []) if one.get("kind") in POOL_KINDS]

    def owned(self, ipam: Data, cluster: str) -> list[Data]:
        return [pool for pool in self.pools(cluster) if _owner(pool) == full_name(ipam)]


def report(ipam: Data, setting: Setting, before: Data | None = None) -> Data:
    """One object's plan. `before` is the report of the object that it would replace, whose nodes keep their blocks."""
    out: Data = {"object": full_name(ipam), "assumed": None, "error": None, "allocations": [], "clusters": {}}
    try:
        selected, draining, out["assumed"] = setting.clusters(ipam)
        pools = {cluster: setting.owned(ipam, cluster) for cluster in selected + draining}
        plan = dpf.plan_ipam(ipam, selected, setting.relocate, draining=draining, pools=pools)
        clusters: dict[str, Data] = {}
        for entry in plan.allocations:
            name = entry["dpuCluster"]
            clusters[name] = {
                "ranges": entry["ipRanges"],
                "blocks": plan.blocks(name),
                "capacity": plan.capacity(name),
                "draining": name in draining,
                "exclusions": plan.exclusions(name),
                "pool": plan.pool(name),
            }
            clusters[name] |= _nodes(clusters[name]["pool"], name, setting, field(before, "clusters", name))
    except (Error, Refused) as problem:
        reason = problem.reason if isinstance(problem, Refused) else "invalid"
        return out | {"error": {"reason": reason, "message": str(problem)}, "findings": []}
    return out | {
        "allocations": plan.allocations,
        "committed": plan.committed,
        "recordable": plan.recordable,
        "free_blocks": plan.free_blocks,
        "clusters": clusters,
        "findings": plan.findings,
    }


def preview(current: Data, changed: Data, setting: Setting) -> Data:
    """The plan after `changed` is applied over `current`, with `change` saying what would differ."""
    before = report(current, setting)
    status = current.get("status") if before["error"] else {"dpuClusterAllocations": before["allocations"]}
    after = report({**changed, "status": status}, setting, before)
    rejected = None
    if field(after, "error", "reason") != "invalid":
        try:
            dpf.validate_ipam(changed, current)
        except Error as problem:
            rejected = str(problem)
    clusters, nodes = {}, []
    for name in sorted(before["clusters"].keys() | after["clusters"].keys()) if not after["error"] else []:
        old, new = before["clusters"].get(name, {}), after["clusters"].get(name, {})
        if old.get("ranges") != new.get("ranges"):
            clusters[name] = {"before": old.get("ranges", []), "after": new.get("ranges", [])}
        if new and new["pool"] is None and not new["draining"]:
            continue
        now = {node["nodeName"]: node for node in new.get("nodes", [])}
        for node in old.get("nodes", []):
            if (moved := now.get(node["nodeName"])) != node:
                nodes.append({"cluster": name, "node": node["nodeName"], "before": node, "after": moved})
    deleted = _deleted_pools(before, after, changed, setting)
    return after | {"change": {"rejected": rejected, "clusters": clusters, "nodes": nodes, "deleted_pools": deleted}}


def _deleted_pools(before: Data, after: Data, changed: Data, setting: Setting) -> list[Data]:
    """The pools of clusters that are not selected, even if the plan is refused, and those that another replaces."""
    if field(after, "error", "reason") == "invalid":
        return []
    selected = setting.clusters(changed)[0] if setting.named or setting.dpu_clusters else list(before["clusters"])
    deleted = []
    for name in sorted(before["clusters"].keys() | setting.inside.keys()):
        planned = field(before, "clusters", name, "pool")
        pools = setting.owned(changed, name) if name in setting.inside else [planned] if planned else []
        wanted = field(after, "clusters", name, "pool")
        deleted += [
            {"cluster": name, "kind": pool["kind"], "name": full_name(pool)}
            for pool in pools
            if (not _is_same(pool, wanted) if wanted else name not in selected)
        ]
    return deleted


def conflicts(reports: Sequence[Data], setting: Setting) -> list[Finding]:
    """Checks the planned pools, and the observed ones that they do not replace. Example nodes take no part."""
    observed = {cluster: setting.pools(cluster) for cluster in setting.inside}
    pools: dict[str, list[Data]] = {}
    for one in reports:
        for cluster, member in one["clusters"].items():
            if (pool := member["pool"]) is None:
                continue
            held = [] if member["example_nodes"] else member["nodes"]
            pools.setdefault(cluster, []).append({**pool, "status": {"allocations": held}})
            left = observed.get(cluster, [])
            observed[cluster] = [old for old in left if _owner(old) != one["object"] and not _is_same(old, pool)]
    return dpf.find_conflicts({name: pools.get(name, []) + observed.get(name, []) for name in pools | observed})


def _owner(pool: Data) -> str:
    labels = field(pool, "metadata", "labels")
    return f"{field(labels, dpf.IPAM_NAMESPACE_LABEL)}/{field(labels, dpf.IPAM_NAME_LABEL)}"


def _is_same(observed: Data, rendered: Data) -> bool:
    return (observed["kind"], full_name(observed)) == (rendered["kind"], full_name(rendered))


def _nodes(pool: Data | None, cluster: str, setting: Setting, before: Data | None) -> Data:
    """Nodes come from the cluster's dump: its Node objects, or else its pool's status. Without either, they are
    examples."""
    if pool is None:
        return {"nodes": [], "unserved": [], "example_nodes": False}
    observed = next((one for one in setting.pools(cluster) if _is_same(one, pool)), None)
    held = field(observed, "status", "allocations")
    # A pool of another name or kind starts with no node's block.
    kept = before["nodes"] if before and before["pool"] and _is_same(before["pool"], pool) else held
    nodes: list[Any] = [one for one in setting.inside.get(cluster, []) if one.get("kind") == "Node"]
    if not nodes and isinstance(held, list):
        nodes = [str(field(entry, "nodeName")) for entry in held]
    if not nodes and before and not before["example_nodes"]:
        nodes = [node["nodeName"] for node in before["nodes"]]
    examples = not nodes
    if examples:
        nodes = [f"node-{at + 1:0{len(str(setting.example_nodes))}}" for at in range(setting.example_nodes)]
    assignment = dpf.assign_nodes({**pool, "status": {"allocations": kept}}, nodes)
    usable = assignment.usable
    shared = {"gateway": pool["spec"]["gateway"]} if pool["kind"] == "IPPool" else {}
    return {
        "nodes": [{**entry, **shared, "usable": usable[entry["nodeName"]]} for entry in assignment.allocations],
        "unserved": assignment.unserved,
        "example_nodes": examples,
    }
