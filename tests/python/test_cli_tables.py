"""`top nodes`, and what holds for every table."""

import pytest
from rich.cells import cell_len

from cluster_objects import GPU, HOSTNAME, MEMORY, hami_node, plain_node, stored_pod
from support import run, save

LONG = "ip-10-0-123-45.ap-southeast-2.compute.internal." + "x" * 60
MIG = {f"nvidia.com/mig-{size}g.{10 * size}gb": 2 for size in (1, 2, 3, 4)}
OBJECTS = [
    hami_node(LONG, 2),
    hami_node("shared", 2),
    plain_node("mig", MIG, unschedulable=True),
    stored_pod("训练" * 40, {GPU: 1}, LONG, f"{LONG}-0,NVIDIA,16000,0:;"),
    stored_pod("small", {GPU: 1, "cpu": 8}, "shared", "shared-0,NVIDIA,4000,0:;"),
    stored_pod("y" * 200, {"nvidia.com/mig-1g.10gb": 1}, "mig"),
    stored_pod("big", {GPU: 2, MEMORY: 16000}, schedulerName="hami-scheduler", nodeSelector={HOSTNAME: LONG}),
    stored_pod("gated", schedulingGates=[{"name": "example.com/" + "queue-" * 20}]),
]


@pytest.fixture
def lines(tmp_path):
    dump = save(tmp_path, "dump.json", OBJECTS)
    return lambda *words: run(*words, "-f", dump).stdout.splitlines()


def in_tables(lines):
    inside = False
    for line in lines:
        inside = bool(line) and (inside or line.split()[0].isupper())
        yield from [line] * inside


@pytest.mark.parametrize("command", ["top", "top nodes", "pending", "explain ml/big", "capacity ml/big"])
def test_a_table_fits_120_columns_and_wide_has_the_rest(lines, command):
    assert 80 < max(map(cell_len, in_tables(lines(*command.split())))) <= 120
    wide = "".join(in_tables(lines(*command.split(), "-o", "wide")))
    assert ("..." in wide, LONG in wide or "queue-" * 20 in wide) == (False, True)


def test_top_nodes_has_one_row_for_a_node(lines):
    rows = [line.split() for line in lines("top", "nodes", "--no-headers")]
    assert [row[1] for row in rows] == ["ready", "cordoned", "ready"]
    assert rows[2] == ["shared", "ready", "2", "1", "4000", "28000", "25%", "0%", "-"]
    assert lines("top", "nodes", "-o", "wide")[2].split()[-1].startswith("nvidia.com/mig-1g.10gb=1/2")


def test_top_takes_kubectls_flags(lines):
    def names(*flags):
        return [line.split()[0] for line in lines("top", "nodes", "--no-headers", *flags)]

    assert names("-l", f"{HOSTNAME}=mig") == ["mig"]
    assert names("-l", f"{HOSTNAME} in (shared,other),!spot") == ["shared"]
    assert names("-n", "other") == []
    assert names("-A") == names()
