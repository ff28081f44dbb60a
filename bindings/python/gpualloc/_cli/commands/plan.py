from collections.abc import Sequence
from datetime import datetime
from typing import Any

import click

from ... import Error, Planner, Snapshot, dpf, reports, tensor_fusion
from ..._types import Action
from .. import dpu_clusters, options
from ..documents import label, read_documents
from ..dump import read_for_planning
from ..fields import field
from ..output import print_findings, print_json, say, warn
from ..tables import print_table

#: In a file of options, the name that stands for all of that operator's planners.
_ALL_OF_TENSOR_FUSION = "TensorFusion"
#: kubectl fails for a kind that the cluster does not serve, so the hint asks which it does.
_RESOURCES = (
    "nodes,pods,jobs,$(kubectl api-resources -o name | grep -E 'dpu.nvidia.com|tensor-fusion.ai' | paste -sd, -)"
)


@click.command()
@options.files
@options.namespace
@options.output
@dpu_clusters.inside
@click.option("--complete", is_flag=True, help="A kind that the dump lacks has no objects, so plans may rely on that.")
@options.at
@click.option("--options", "options_file", metavar="FILE", help="A mapping from a planner's name to its options.")
@click.option(
    "--domain", default=tensor_fusion.KEYS.domain, show_default=True, help="The domain of TensorFusion's keys."
)
def plan(
    files: Sequence[str],
    namespace: str | None,
    output: str,
    inside: Sequence[str],
    complete: bool,
    at: datetime | None,
    options_file: str | None,
    domain: str,
) -> None:
    """What would the reconcilers do next?

    Shows one pass of each reconciler for each of its objects, with the reason for each action. The answer is "no" if
    a pass fails.
    """
    keys = tensor_fusion.Keys(domain)
    planners = _configured(keys, options_file)
    objects = read_for_planning(files, _RESOURCES)
    if not any(_is_tensor_fusions(one, keys) for one in objects):  # Every dump has nodes and pods.
        planners = [planner for planner in planners if planner.kind not in ("Node", "Pod")]
    snapshot = Snapshot(objects, None if complete else sorted({str(one.get("kind")) for one in objects}))
    for cluster, found in dpu_clusters.read_inside(inside).items():
        snapshot.sync(found, cluster=cluster)
    report = reports.plan_all(snapshot, planners, at)
    report["objects"] = [one for one in report["objects"] if namespace is None or one["namespace"] in ("", namespace)]

    print_findings(snapshot.findings)
    if report["missing_kinds"]:
        warn(
            f"the dump has no {', '.join(report['missing_kinds'])}. Plans assume that there are none, but delete and "
            "free nothing for that reason unless you pass --complete"
        )
    if report["missing_clusters"]:
        warn(f"nothing was given from inside {', '.join(report['missing_clusters'])}, taken to be empty; see --inside")
    if output == "json":
        print_json(report)
    else:
        _print_plans(report["objects"])
    click.get_current_context().exit(1 if snapshot.findings or any(one["error"] for one in report["objects"]) else 0)


def _is_tensor_fusions(one: dict[str, Any], keys: tensor_fusion.Keys) -> bool:
    return one.get("apiVersion") == keys.api_version or bool(field(one, "metadata", "labels", keys.component))


def _configured(keys: tensor_fusion.Keys, source: str | None) -> list[Planner]:
    if source is None:
        return [*dpf.planners(), *tensor_fusion.planners(keys)]
    entries = []
    for document in read_documents(source):
        if not isinstance(document, dict):
            raise Error(f"{label(source)}: is not a mapping from a planner's name to its options")
        entries += list(document.items())
    common = dict(entries).get(_ALL_OF_TENSOR_FUSION)
    by_name = {planner.name: planner for planner in [*dpf.planners(), *tensor_fusion.planners(keys, common)]}
    for name, chosen in entries:
        if name in by_name:
            by_name[name] = by_name[name].with_options(chosen)
        elif name != _ALL_OF_TENSOR_FUSION:
            raise Error(f"{label(source)}: {name!r} is not a planner; those are {', '.join(by_name)}")
    return list(by_name.values())


def _print_plans(plans: Sequence[dict[str, Any]]) -> None:
    told: set[str] = set()
    for one in plans:
        news = [finding for finding in one["findings"] if finding["message"] not in told]
        told.update(finding["message"] for finding in news)
        if not (one["actions"] or one["error"] or news):
            continue
        planner = "" if one["planner"] == one["kind"] else f" ({one['planner']})"
        delay = "" if one["requeue_after"] is None else f", again in {one['requeue_after']:g} s"
        say(f"{_object(one)}{planner}{delay}", "bold")
        if one["actions"]:
            rows = [[_verb(action), _object(action), action["cluster"], action["reason"]] for action in one["actions"]]
            print_table(["ACTION", "OBJECT", "CLUSTER", "WHY"], rows)
        if one["error"]:
            say(f"fails: {one['error']}", "red")
        print_findings(finding for finding in news if finding["message"] != one["error"])
        say()
    busy = sum(not one["settled"] for one in plans)
    failed = sum(bool(one["error"]) for one in plans)
    say(
        f"Plans: {len(plans)}, of which {busy} with writes to make and {failed} failing."
        if plans
        else "No reconciler has an object in this dump."
    )


def _object(one: dict[str, Any]) -> str:
    name = one["name"] or f"{field(one, 'body', 'metadata', 'generateName')}*"
    return f"{one['kind']} {one['namespace']}/{name}" if one["namespace"] else f"{one['kind']} {name}"


def _verb(action: Action) -> str:
    return f"host: {action['work']}" if action["verb"] == "host" else str(action["verb"])
