"""TensorFusion's host ports and indices."""

from ._core.tensor_fusion import (
    HOST_PORT_ROUTE,
    INDEX_COUNT,
    INDEX_ROUTE,
    KEYS,
    LEADER_CONFIG_MAP,
    HostPorts,
    Indices,
    Keys,
    announce_leader,
    decode_claim,
    encode_claim,
    forward_url,
    index_capacity,
    leader_address,
    offers_indices,
)

__all__ = [
    "HOST_PORT_ROUTE",
    "INDEX_COUNT",
    "INDEX_ROUTE",
    "KEYS",
    "LEADER_CONFIG_MAP",
    "HostPorts",
    "Indices",
    "Keys",
    "announce_leader",
    "decode_claim",
    "encode_claim",
    "forward_url",
    "index_capacity",
    "leader_address",
    "offers_indices",
]
