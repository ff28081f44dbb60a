"""The recorded answers of HAMi and of the API server, through Python."""

import struct

import pytest

import gpualloc as ga
from hami_objects import NOW
from support import PLACEMENT_FILES, vectors


def by_value(spec):
    def amounts(container):
        sides = container.get("resources", {}).items()
        return {side: {key: ga.Quantity(text) for key, text in listed.items()} for side, listed in sides if listed}

    lists = [key for key in ("initContainers", "containers") if key in spec]
    return spec | {key: [one | {"resources": amounts(one)} for one in spec[key]] for key in lists}


def check(case):
    expect = case["expect"]
    cluster = ga.Cluster(case["objects"], case.get("config"), now=NOW)
    admission = cluster.admit(case["pod"])
    assert admission.allowed != expect["admission"]["denied"]
    if not admission.allowed:
        return
    assert by_value(admission.pod["spec"]) == by_value(expect["admission"]["spec"])
    submitted = case["pod"]["metadata"].get("annotations")
    assert admission.pod["metadata"].get("annotations") == expect["admission"].get("annotations", submitted)
    assert cluster.admit(admission.pod).patch == []
    if expect.get("error"):
        with pytest.raises(ga.Error, match="device-scoring-weights"):
            cluster.explain(admission.pod)
        return

    report = cluster.explain(admission.pod)
    assert report.best == expect["best"]
    assert report.nodes.keys() == expect["nodes"].keys()
    for name, expected in expect["nodes"].items():
        node = report.nodes[name]
        assert node.fits == expected["fits"]
        if node.fits:
            assert (node.score,) == struct.unpack("f", struct.pack("f", expected["score"]))
            # HAMi writes one spelling of Cambricon's key.
            written = {key: value for key, value in node.annotations.items() if key != "CAMBRICON_DSMLU_ASSIGHED"}
            assert written == expected.get("annotations", {})
        else:
            assert node.reasons == expected.get("reasons", node.reasons)
    if report.best:
        assert cluster.place(admission.pod).node == report.best[0]
    else:
        with pytest.raises(ga.Refused):
            cluster.place(admission.pod)


@pytest.mark.parametrize("name", PLACEMENT_FILES)
def test_placement_agrees_with_hami(name):
    for case in vectors(f"placement/{name}"):
        try:
            check(case)
        except AssertionError as failure:
            failure.add_note(case["id"])
            raise


def test_every_placement_vector_is_there():
    assert sum(len(vectors(f"placement/{name}")) for name in PLACEMENT_FILES) == 2160


def test_quantities_agree_with_the_api_server():
    in_range = 0
    for case in vectors("quantity"):
        try:
            parsed = ga.Quantity(case["text"])
        except ga.Error as error:
            problem = str(error)
        else:
            in_range += 1
            assert parsed == ga.Quantity(case["canonical"])
            assert case["canonical"] in (str(parsed), case["text"])
            continue
        assert ("out of the 64-bit range" if case["valid"] else "is not a quantity") in problem
    assert in_range == 271


def test_quantities_compare_and_hash_by_value():
    assert {ga.Quantity("1.5Gi"), ga.Quantity("1536Mi"), ga.Quantity(1536 << 20)} == {ga.Quantity("1610612736")}
    assert ga.Quantity("999m") < ga.Quantity(1) < ga.Quantity("1Ki") - ga.Quantity("1k")
