"""What was not read or judged is named, and no answer that it could turn is given as sure."""

import json

import pytest

from cluster_objects import GPU, MEMORY, ask, hami_node, manifest, plain_node, stored_pod, workload
from hami_objects import cluster_of

CLAIMED = [{"name": "data", "persistentVolumeClaim": {"claimName": "corpus"}}]
DOUBTED = {
    "KAI": manifest(annotations={"gpu-fraction": "0.5"}, schedulerName="kai-scheduler"),
    "Koordinator": manifest({"koordinator.sh/gpu-core": 50}),
    "Aliyun": manifest({"aliyun.com/gpu-mem": 4}),
    "corpus": manifest({GPU: 1}, volumes=CLAIMED),
    "gold": manifest({GPU: 1}, priorityClassName="gold"),
    "kata": manifest({GPU: 1}, runtimeClassName="kata"),
}


@pytest.mark.parametrize("named", DOUBTED)
def test_a_request_or_a_reference_that_is_not_judged_makes_a_yes_a_doubt(tmp_path, named):
    for command in ("explain", "capacity"):
        status, said = ask(tmp_path, command, [hami_node()], DOUBTED[named])
        assert (status, "cannot tell" in said, named in said, "asks for no device" in said) == (3, True, True, False)
    answer = json.loads(ask(tmp_path, "explain", [hami_node()], DOUBTED[named], "-o", "json")[1])
    assert (answer["fits"], answer["prospect"], len(answer["unchecked"])) == (False, "cannot-tell", 1)


def test_a_doubt_that_cannot_turn_a_no_leaves_it_a_no(tmp_path):
    assert ask(tmp_path, "explain", [hami_node()], manifest({GPU: 1, MEMORY: 99000}, volumes=CLAIMED))[0] == 1


def test_a_claim_that_is_missing_from_a_dump_of_claims_is_a_no(tmp_path):
    other = workload("v1", "PersistentVolumeClaim", {}, "other")
    assert ask(tmp_path, "explain", [hami_node(), other], DOUBTED["corpus"])[0] == 1


def test_a_cluster_alone_does_not_judge_tensorfusions_requests():
    asking = manifest(labels={"tensor-fusion.ai/enabled": "true"}, annotations={"tensor-fusion.ai/vram-request": "1Gi"})
    report = cluster_of(plain_node()).explain(asking)
    assert (report.prospect, "TensorFusion" in report.unchecked[0]["message"]) == ("cannot-tell", True)


def test_a_running_pod_with_no_record_puts_its_node_in_doubt_and_no_other(tmp_path):
    objects = [hami_node(cards=2), stored_pod("stray", {GPU: 2}, "n1")]
    status, said = ask(tmp_path, "explain", objects, manifest({GPU: 2}))
    assert (status, "ml/stray" in said) == (3, True)
    status, said = ask(tmp_path, "top", objects)
    assert (status, "Not counted: pod ml/stray" in said) == (0, True)
    assert ask(tmp_path, "audit", objects)[0] == 1
    assert ask(tmp_path, "explain", objects, manifest({"cpu": 1}))[0] == 0
    assert "would go to n2" in ask(tmp_path, "explain", [*objects, hami_node("n2", 2)], manifest({GPU: 2}))[1]


def test_a_register_that_no_vendor_reads_gets_no_clean_bill(tmp_path):
    register = json.dumps([{"id": "NPU-0", "count": 4, "devmem": 65536, "type": "Ascend999", "health": True}])
    objects = [
        plain_node(offers={"huawei.com/Ascend999": 4}, annotations={"hami.io/node-register-Ascend999": register})
    ]
    answers = [ask(tmp_path, "top", objects), ask(tmp_path, "audit", objects)]
    answers.append(ask(tmp_path, "explain", objects, manifest({"huawei.com/Ascend999": 1})))
    assert [(status, "node-register-Ascend999" in said) for status, said in answers] == [
        (0, True),
        (3, True),
        (3, True),
    ]


def test_another_schedulers_share_is_named_where_it_is(tmp_path):
    objects = [plain_node(offers={GPU: 1}), stored_pod("half", on="n1", annotations={"gpu-fraction": "0.5"})]
    answers = [
        ask(tmp_path, "top", objects),
        ask(tmp_path, "audit", objects),
        ask(tmp_path, "explain", objects, manifest({GPU: 1})),
    ]
    assert [(status, "KAI" in said and "ml/half" in said) for status, said in answers] == [
        (0, True),
        (3, True),
        (3, True),
    ]


def test_without_nodes_nothing_can_be_told_and_other_missing_kinds_count_as_none(tmp_path):
    assert ask(tmp_path, "explain", [stored_pod("p", {GPU: 1})], "ml/p")[0] == 3
    status, said = ask(tmp_path, "explain", [hami_node()], manifest({GPU: 1}))
    assert (status, [f"no {kind} objects" in said for kind in ("Pod", "ResourceQuota", "LimitRange")]) == (
        0,
        [True] * 3,
    )


def test_a_renamed_count_points_to_the_configuration(tmp_path):
    status, said = ask(
        tmp_path, "explain", [hami_node(offers={"nvidia.com/vgpu": 10})], manifest({"nvidia.com/vgpu": 1, MEMORY: 1000})
    )
    assert (status, "--config" in said, "customVendors" in said) == (3, True, False)
