"""DPF's published CustomResourceDefinitions, and stand-ins for what none of them has."""

import copy

import yaml

from control_plane import definition
from dpf_objects import VPC_API
from support import shared

RELEASES = ["v24.10", "2026-05"]
#: The newest published definitions, with the fields that DPF added to DPUServiceIPAM after them.
LATER = "later"


def definitions(release):
    """By kind: those of a release, those inside a DPU cluster, and the stand-ins."""
    folders = (shared(f"data/dpf/crds/{name}") for name in (release.replace(LATER, RELEASES[-1]), "in-dpu-cluster"))
    published = [yaml.safe_load(path.read_text()) for folder in folders for path in sorted(folder.glob("*.yaml"))]
    stand_ins = [definition(VPC_API, kind) for kind in ("DPUVirtualNetwork", "DPUVPC", "IsolationClass")]
    stand_ins[-1]["spec"]["scope"] = "Cluster"
    stand_ins.append(definition("operator.dpu.nvidia.com/v1alpha1", "DPFOperatorConfig"))
    by_kind = {one["spec"]["names"]["kind"]: one for one in published + stand_ins}
    if release == LATER:
        _add_later_fields(by_kind["DPUServiceIPAM"])
    return by_kind


def _add_later_fields(ipam):
    root = ipam["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]
    spec = root["spec"]["properties"]
    for key, older, quota in [
        ("subnet", "ipv4Subnet", "blocksPerDPUCluster"),
        ("network", "ipv4Network", "subnetsPerDPUCluster"),
    ]:
        spec[older]["properties"][quota] = {"type": "integer", "format": "int32"}
        spec[key] = copy.deepcopy(spec[older])
    ranges = spec["subnet"]["properties"]["excludeRanges"]
    entry = {"type": "object", "properties": {"dpuCluster": {"type": "string"}, "ipRanges": ranges}}
    root["status"]["properties"]["dpuClusterAllocations"] = {"type": "array", "items": entry}
