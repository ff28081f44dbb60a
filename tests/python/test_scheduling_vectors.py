"""The answers that kube-scheduler's filters and the API server's admission gave."""

import pytest

from cluster_objects import plain_node, stored_pod
from hami_objects import cluster_of
from support import vectors

MOST_COPIES = 200
FILTERS, QUOTA = vectors("scheduling/filters"), vectors("scheduling/quota")


def verdicts(report):
    return {
        name: {
            "fits": node.fits,
            "failed": node.filters,
            "unresolvable": node.unresolvable,
            "insufficient": node.insufficient,
        }
        for name, node in report.nodes.items()
    }


@pytest.mark.parametrize("part", range(9))
def test_each_node_gets_the_schedulers_verdict_and_as_many_copies(part):
    for at, case in enumerate(FILTERS[part::9]):
        listed = at % 2 and "node-name" not in case["tags"]
        cluster = cluster_of(*case["objects"], *([case["pod"]] if listed else []))
        assert verdicts(cluster.explain(case["pod"], scheduler_checks=True)) == case["expect"], case["id"]
        room = cluster.capacity(case["pod"], scheduler_checks=True)
        assert min(room.count, MOST_COPIES) == case["firstFit"], case["id"]


def test_as_many_copies_are_admitted_as_the_api_server_admits():
    # The vectors have no nodes, so there is one that stops nothing, with the pods that an affinity asks for.
    company = [stored_pod("company", on="n1", labels={"app": "db"}) for _ in range(2)]
    company[1]["metadata"]["namespace"] = "search"
    for case in QUOTA:
        named = {key for one in (*case["objects"], case["pod"]) for key in resources_in(one)}
        wanted = company if "podAffinity" in case["pod"]["spec"].get("affinity", {}) else []
        vast = plain_node(offers=dict.fromkeys(named, "1Ei") | {"pods": MOST_COPIES + len(wanted), "cpu": "1T"})
        cluster = cluster_of(vast, *wanted, *case["objects"])
        report = cluster.explain(case["pod"], admit=True, scheduler_checks=True)
        assert ("admission would deny it" not in report.message) == case["expect"]["admitted"], case["id"]
        assert cluster.capacity(case["pod"], admit=True, scheduler_checks=True).count == case["expect"]["copies"], case[
            "id"
        ]


def resources_in(value):
    if isinstance(value, dict):
        for key, inner in value.items():
            is_amounts = key in ("limits", "requests", "default", "defaultRequest", "max", "min") and isinstance(
                inner, dict
            )
            yield from inner if is_amounts else resources_in(inner)
    elif isinstance(value, list):
        for inner in value:
            yield from resources_in(inner)
