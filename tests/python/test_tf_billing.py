"""The lines of the operator's metrics recorder."""

import pytest

import gpualloc as ga
from gpualloc import tensor_fusion as tf
from planning import NOW, merged
from tf_objects import gpu, gpu_node, pool, pool_spec, provider, worker, workload

PRICE = {"requests": {"perFP16TFlopsPerHour": "$0.01", "perGBOfVRAMPerHour": "0.02"}, "limitsOverRequests": "0.5"}
POOL = pool(spec=pool_spec() | {"qosConfig": {"pricing": [PRICE | {"qos": qos} for qos in ("medium", "critical")]}})


def holder(**more):
    return worker("w", "10/4Gi", **({"gpu_ids": "a,b", "tflops_limit": 20, "vram_limit": "8Gi"} | more))


def bill(*objects, hours=1, **options):
    return tf.billing([POOL, *objects], hours * 3600, now=NOW, **options)


def cost(*objects, **options):
    return pytest.approx(bill(*objects, **options)["lines"][0]["fields"]["raw_cost"])


def test_a_workers_line():
    line, total = bill(holder())["lines"]
    assert line == {
        "measurement": "tf_worker_resources",
        "tags": {"namespace": "ml", "pool": "p", "qos": "medium", "worker": "w", "workload": "wl"},
        "fields": {
            "gpu_count": 2,
            "tflops_request": 10,
            "tflops_limit": 20,
            "vram_bytes_request": 4 * 2**30,
            "vram_bytes_limit": 8 * 2**30,
            "raw_cost": pytest.approx(0.54),
            "ready": True,
        },
    }
    assert (total["measurement"], total["fields"]) == (
        "tf_system_metrics",
        {"total_workers_cnt": 1, "total_nodes_cnt": 0},
    )


def test_a_worker_is_charged_for_the_part_of_the_period_that_it_existed():
    assert cost(holder(), hours=2) == 1.08
    assert cost(holder(), hours=48) == 0.54 * 24
    assert cost(merged(holder(), {"metadata": {"deletionTimestamp": "2025-12-31T23:30:00Z"}})) == 0.27
    assert [line["measurement"] for line in bill(holder(phase="Succeeded"))["lines"]] == ["tf_system_metrics"]


def test_protection_from_eviction_and_a_missing_vram_limit_cost_more():
    assert cost(holder(eviction_protection="25h")) == 0.54 * 1.2
    assert cost(holder(eviction_protection="23h")) == 0.54
    assert cost(holder(eviction_protection="25h", qos="critical")) == 0.54
    assert cost(holder(vram_limit=None), gpu("a")) == 2 * (0.15 + 0.02 * 22)


def test_a_nodes_line():
    machine = gpu_node(total="200/80Gi", available="150/40Gi", status={"virtualTFlops": "1k", "virtualVRAM": "160Gi"})
    line = bill(machine, gpu("a"), gpu("b"), provider(model={"costPerHour": "1.5"}))["lines"][0]
    assert line["tags"] == {"node": "n1", "pool": "p", "phase": "Running"}
    assert line["fields"] == {
        "allocated_tflops": 50,
        "allocated_tflops_percent": 25,
        "allocated_tflops_percent_virtual": 5,
        "allocated_vram_bytes": 40 * 2**30,
        "allocated_vram_percent": 50,
        "allocated_vram_percent_virtual": 25,
        "gpu_count": 2,
        "raw_cost": 3,
    }
    prices = [{"fullModelName": "A100", "costPerHour": 1.5}]
    assert cost(machine, gpu("a", vendor=None), legacy_status=True, gpu_infos=prices) == 1.5 * 50


def test_a_worker_of_v1_34_4_takes_its_pool_from_its_workload():
    line = bill(holder(gpu_ids=None, gpu="a,b", gpu_pool=None), workload(), legacy_status=True)["lines"][0]
    assert line["tags"] == {
        "namespace": "ml",
        "pool_name": "p",
        "qos": "medium",
        "worker_name": "w",
        "workload_name": "wl",
    }
    assert line["fields"]["raw_cost"] == pytest.approx(0.54)


def test_what_cannot_be_priced_or_read_is_a_finding():
    made = bill(holder(qos="low"), worker("bad", "x/1"), gpu_node(), gpu("a"))
    assert sorted(one["code"] for one in made["findings"]) == ["unpriced", "unpriced", "unreadable"]
    assert [line["fields"].get("raw_cost") for line in made["lines"]] == [0, 0, None]
    with pytest.raises(ga.Error, match="is negative"):
        bill(hours=-1)
    with pytest.raises(ga.Error, match="no listing of"):
        tf.billing(ga.Snapshot([POOL], ["GPUPool"]), 60)
