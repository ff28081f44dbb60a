"""`gpualloc audit`"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import click

from ... import reports, tensor_fusion
from ..._types import Audit, Problem
from .. import dpu_clusters, options
from ..clusters import RESOURCES
from ..configuration import checked_config
from ..grouping import some
from ..output import print_json, say
from ..streaming import feed

_DRA = ("DeviceClass", "ResourceSlice", "ResourceClaim", "ResourceClaimTemplate", "DeviceTaintRule")
_READ = ("Node", "Pod", "ResourceQuota", *_DRA, "GPU", "ProviderConfig", "DPUServiceIPAM", *dpu_clusters.POOL_KINDS)
_UNCHECKED = {"Node": "devices and node locks were", "Pod": "what pods hold was"}


@click.command()
@options.files
@options.config
@options.namespace
@options.output
@dpu_clusters.inside
@click.option("--node-range", default="40000-42000", show_default=True, help="TensorFusion's ports on each node.")
@click.option("--cluster-range", default="42000-62000", show_default=True, help="Its ports across the cluster.")
@click.option("--domain", default=tensor_fusion.KEYS.domain, show_default=True, help="The domain of its keys.")
@options.at
def audit(
    files: Sequence[str],
    config_file: str | None,
    namespace: str | None,
    output: str,
    inside: Sequence[str],
    node_range: str,
    cluster_range: str,
    domain: str,
    at: datetime | None,
) -> None:
    """Find what is held twice, over-committed, left behind or unreadable.

    It reads Nodes, Pods, ResourceQuotas, TensorFusion's GPUs, DPUServiceIPAMs and nv-ipam's pools. With -n, it shows
    only the problems that involve an object of that namespace. The answer is "no" if there is a problem, and
    otherwise "cannot tell" if some accelerators could not be read.
    """
    config = checked_config(config_file)
    pools = {
        cluster: [one for one in objects if one.get("kind") in dpu_clusters.POOL_KINDS]
        for cluster, objects in dpu_clusters.read_inside(inside).items()
    }

    def run(objects: Any) -> Audit:
        return reports.audit(
            objects, config, node_range=node_range, cluster_range=cluster_range, domain=domain, pools=pools, now=at
        )

    run([])  # A bad option is not the file's fault.
    found = feed(files, RESOURCES, run)
    problems = [one for one in found["problems"] if not namespace or _involves(one, namespace)]
    unchecked = found["unchecked"]
    missing = [kind for kind in _UNCHECKED if kind not in found["kinds"]]
    if output == "json":
        print_json({**found, "problems": problems, "missing_kinds": missing})
    else:
        _print_problems([*problems, *unchecked, *found["notes"]])
        read = ", ".join(f"{found['kinds'][kind]} {kind}" for kind in _READ if kind in found["kinds"])
        count = f"{len(problems) or 'No'} problem{'s' * (len(problems) != 1)}"
        say(f"{count} in {read or 'no'} objects{', but some accelerators were not read' if unchecked else ''}.")
        if skipped := [kind for kind in found["kinds"] if kind and kind not in _READ]:
            say(f"Not read: {', '.join(some(skipped))}.")
        for kind in missing:
            say(f"The input has no {kind} objects, so {_UNCHECKED[kind]} not checked.")
    click.get_current_context().exit(1 if problems else 3 if unchecked else 0)


def _involves(problem: Problem, namespace: str) -> bool:
    return any(f" {namespace}/" in name for name in (problem["object"], *problem["others"]))


def _print_problems(problems: Sequence[Problem]) -> None:
    by_remedy: dict[tuple[str, str], list[Problem]] = defaultdict(list)
    for problem in problems:
        by_remedy[problem["code"], problem["remedy"]].append(problem)
    for (code, remedy), same in by_remedy.items():
        for problem in same:
            say(f"{code}: {problem['message']}", "bold")
        say(f"  {remedy}")
        say()
