"""The recorded answers of Kubernetes' allocator and CEL compiler."""

import pytest

import check_dra
import gpualloc as ga
from dra_objects import captured
from support import data, vectors


def answers(case, **options):
    allocator = ga.dra.Allocator(case["objects"], **options)
    survey = allocator.survey(case["claims"])
    for node in case["expect"]:
        verdict = allocator.explain(case["claims"], node)
        assert survey[node] == {"result": verdict.result, "score": verdict.score}, case["id"]
        assert verdict.message, case["id"]
        yield node, verdict.to_dict()


@pytest.mark.parametrize(("name", "count"), [("allocate", 900), ("hard", 10)])
def test_every_answer_is_valid(name, count):
    cases = vectors(f"dra/{name}")
    assert len(cases) == count
    faults = [
        (case["id"], node, fault)
        for case in cases
        for node, one in answers(case)
        for fault in check_dra.judge(case, node, one)
    ]
    assert faults == []


def test_first_fit_picks_what_kubernetes_picks():
    def picks(answer):
        return [
            [(one["request"], *check_dra.key_of(one)) for one in allocation["devices"].get("results", [])]
            for allocation in answer["allocations"]
        ]

    for case in vectors("dra/allocate"):
        for node, answer in answers(case, first_fit=True):
            assert check_dra.judge(case, node, answer) == [], (case["id"], node)
            if case["expect"][node]["result"] == "allocated":
                assert picks(answer) == picks(case["expect"][node]), (case["id"], node)


def test_a_search_that_runs_out_of_steps_never_says_unfit():
    results = set()
    for case in vectors("dra/hard"):
        for budget in (1, 100, 1000, 10_000):
            for node, answer in answers(case, budget=budget):
                results.add(answer["result"])
                assert answer["result"] == "undecided" or check_dra.judge(case, node, answer) == []
    assert results == {"allocated", "unfit", "undecided"}


def outcome(case):
    try:
        selector = ga.dra.Selector(case["expression"])
    except ga.Error as error:
        return "compile-error", str(error)
    try:
        return str(selector.matches(case["driver"], case["device"])).lower(), ""
    except ga.Error as error:
        return "runtime-error", str(error)


def test_selectors_agree_with_kubernetes():
    cases, wrong = vectors("dra/cel"), []
    assert len(cases) == 540
    for case in cases:
        found, message = outcome(case)
        allowed = {case["expect"]}
        if case.get("why") in ("type", "cost"):  # The API server never stores these.
            continue
        if case.get("why") in ("undeclared", "regex"):
            allowed.add("runtime-error")
        if found not in allowed and not ({"rare", "re2"} & set(case["tags"]) and "not supported" in message):
            wrong.append((case["id"], case["expression"], case["expect"], found, message))
    assert wrong == []


def test_v1beta1_gives_the_answers_of_v1():
    nodes = [one for one in captured() if one["kind"] == "Node"]

    def verdicts(objects):
        allocator = ga.dra.Allocator([*nodes, *(one for one in objects if one["kind"] != "Node")])
        assert allocator.findings == []
        claims = [one for one in objects if one["kind"] in ("ResourceClaim", "ResourceClaimTemplate")]
        return {
            (claim["metadata"]["name"], node["metadata"]["name"]): allocator.explain(
                [claim], node["metadata"]["name"]
            ).to_dict()
            for claim in claims
            for node in nodes
        }

    current = verdicts(captured())
    assert {one["result"] for one in current.values()} == {"allocated", "unfit", "error"}
    assert verdicts(data("dra-cluster-v1beta1.json.gz")["items"]) == current
