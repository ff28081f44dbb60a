from collections.abc import Iterable

from .._native import Follower, Native
from .._types import Action, Duration, IndexLock, Note, Object, Objects, PortHolding, Time
from .core import Owner
from .kube import Admission
from .ports import PortBitmap

KEYS: Keys
INDEX_COUNT: int
HOST_PORT_ROUTE: str
INDEX_ROUTE: str
LEADER_CONFIG_MAP: str

class Keys(Native):
    """The keys of TensorFusion's labels, annotations and resources under one domain."""

    @property
    def domain(self) -> str:
        """The domain that the keys begin with."""
    @property
    def api_version(self) -> str:
        """The API version of TensorFusion's objects, which is the same under every domain."""
    @property
    def host_port(self) -> str:
        """The label by which a pod asks for a host port."""
    @property
    def port_name(self) -> str:
        """The label that names the container port which gets it."""
    @property
    def port_number(self) -> str:
        """The annotation with the port that the pod got."""
    @property
    def port_token(self) -> str:
        """The annotation by which a pod's reservation is known until the pod has a UID."""
    @property
    def index(self) -> str:
        """The annotation with the pod's index."""
    @property
    def index_resource(self) -> str:
        """How the names of the resources that carry an index begin; one hex digit follows."""
    @property
    def component(self) -> str:
        """The label that says what a pod is, such as "worker"."""
    @property
    def workload(self) -> str:
        """The label with the name of the pod's workload."""
    @property
    def workload_profile(self) -> str:
        """The key by which a pod names its WorkloadProfile."""
    @property
    def worker_name(self) -> str:
        """The key with a worker's name."""
    @property
    def pod_template_hash(self) -> str:
        """The label with the hash of the template that a worker was made from."""
    @property
    def inject_container(self) -> str:
        """The annotation that names the containers which use the GPUs."""
    @property
    def dedicated_worker(self) -> str:
        """The key of a worker that serves one client alone."""
    @property
    def selected_workload(self) -> str:
        """The annotation with the workload that a client uses."""
    @property
    def pending_owned_workload(self) -> str:
        """The annotation with a workload that the pod is to become the owner of."""
    @property
    def pod_counter_key(self) -> str:
        """The annotation with the counter that the pod is counted in."""
    @property
    def gpu_pool(self) -> str:
        """The key that names a GPUPool."""
    @property
    def gpu_count(self) -> str:
        """The annotation with how many GPUs a worker wants."""
    @property
    def tflops_request(self) -> str:
        """The annotation with the TFLOPS that a worker wants of each GPU."""
    @property
    def tflops_limit(self) -> str:
        """The annotation with the most TFLOPS that it may use."""
    @property
    def compute_percent_request(self) -> str:
        """The annotation with the compute that a worker wants, as a percentage of a GPU."""
    @property
    def compute_percent_limit(self) -> str:
        """The annotation with the most compute that it may use, as a percentage."""
    @property
    def vram_request(self) -> str:
        """The annotation with the memory that a worker wants of each GPU."""
    @property
    def vram_limit(self) -> str:
        """The annotation with the most memory that it may use."""
    @property
    def qos(self) -> str:
        """The annotation with a worker's quality of service."""
    @property
    def isolation(self) -> str:
        """The annotation with how a worker is kept apart from the others on its GPU."""
    @property
    def gpu_model(self) -> str:
        """The annotation with the model that a worker wants."""
    @property
    def vendor(self) -> str:
        """The annotation with the vendor that a worker wants."""
    @property
    def gpu_indices(self) -> str:
        """The annotation with the positions on a node of the GPUs that a worker accepts."""
    @property
    def partition_id(self) -> str:
        """The annotation with a worker's partition template."""
    @property
    def container_gpu_count(self) -> str:
        """The annotation with how many GPUs each container wants."""
    @property
    def gpu_ids(self) -> str:
        """The annotation with the GPUs that a worker got."""
    @property
    def gang_enabled(self) -> str:
        """The annotation that makes a worker part of a gang."""
    @property
    def gang_min_members(self) -> str:
        """The annotation with the fewest members that the gang can start with."""
    @property
    def gang_timeout(self) -> str:
        """The annotation with how long the gang may wait for its members."""
    @property
    def gang_desired_members(self) -> str:
        """The annotation with how many members the gang should have."""
    @property
    def gang_required_members(self) -> str:
        """The annotation with how many members must be placed together."""
    @property
    def gang_group_key(self) -> str:
        """The annotation that names the gang."""
    @property
    def finalizer(self) -> str:
        """The operator's finalizer."""
    @property
    def managed_by(self) -> str:
        """The label with the name of the object that manages this one."""
    @property
    def pool_prefix(self) -> str:
        """How the label of a pool's members begins; the pool's name follows."""
    @property
    def is_default_pool(self) -> str:
        """The key that marks the default pool."""
    @property
    def cluster(self) -> str:
        """The key that names a TensorFusionCluster."""
    @property
    def node_class(self) -> str:
        """The key that names a GPUNodeClass."""
    @property
    def node_provisioner(self) -> str:
        """The label of a node that the operator bought."""
    @property
    def node_selector_hash(self) -> str:
        """The key with the hash of the pool's selector that a node was matched by."""
    @property
    def hardware_vendor(self) -> str:
        """The label with the maker of a node's accelerators."""
    @property
    def gpu_vendor(self) -> str:
        """The key of a pool's requirement on that maker, which is the same under every domain."""
    @property
    def hourly_pricing(self) -> str:
        """The key with a node's price for an hour."""
    @property
    def orphan(self) -> str:
        """The label of a bought node whose claim is gone."""
    @property
    def used_by(self) -> str:
        """The key of the taint on the nodes that TensorFusion uses."""
    @property
    def gpu_missing_since(self) -> str:
        """The annotation with the time at which a GPU was first missed."""
    @property
    def virtualization_capabilities(self) -> str:
        """The annotation with the kinds of isolation that a GPU supports."""
    @property
    def manual_compaction(self) -> str:
        """The annotation that asks for a pool to be compacted now."""
    @property
    def do_not_disrupt(self) -> str:
        """The key that keeps a node from being compacted."""
    @property
    def should_delete(self) -> str:
        """The label of a node that compaction has given up."""
    @property
    def last_sync(self) -> str:
        """The annotation with the time of the last synchronisation."""
    @property
    def prefix(self) -> str:
        """The domain up to its last dot, which is the value of the `used_by` taint."""
    @property
    def scheduler_name(self) -> str:
        """The scheduler that workers name."""
    @property
    def enabled(self) -> str:
        """The label of a pod that takes part."""
    @property
    def gpu(self) -> str:
        """The annotation in which v1.34.4 records a worker's GPUs."""
    @property
    def container_gpus(self) -> str:
        """The annotation that divides a pod's GPUs among its containers."""
    @property
    def effective_hard_sm_percent(self) -> str:
        """The annotation with a hard limit as a percentage of the GPU."""
    @property
    def disable_features(self) -> str:
        """The workload's annotation that turns features of its workers off."""
    @property
    def eviction_protection(self) -> str:
        """The annotation that says how long a new pod is not to be evicted."""
    @property
    def provider_config_hash(self) -> str:
        """The annotation with the hash of a ProviderConfig's spec."""
    @property
    def provider_config_revisions(self) -> str:
        """The pool's annotation with that hash for each of its vendors."""
    @property
    def adopted_hashes(self) -> str:
        """The annotation that records what stored hashes stand for."""
    def __init__(self, domain: str = "tensor-fusion.ai") -> None: ...

class HostPorts(Follower):
    """TensorFusion's host ports, kept in step with the pods. As in its flags, a range excludes its end."""

    def __init__(
        self,
        node_range: str | None = "40000-42000",
        cluster_range: str | None = "42000-62000",
        *,
        excluded: Iterable[int] = (),
        domain: str = "tensor-fusion.ai",
        reservation: Duration = 120.0,
    ) -> None: ...
    def assign(self, pod: Object, node: str | None = None, *, now: Time | None = None) -> int:
        """Reserves a port for you to write to the pod, or raises `Refused`. A named pod gets the same again."""
    def assign_forwarded(self, pod_name: str = "", *, now: Time | None = None) -> int:
        """On the leader, reserves a port for a pod that another replica is admitting."""
    def admit_forwarded(self, pod: Object, port: int) -> Admission:
        """On another replica, admits the pod with the port that the leader answered."""
    def cancel(self, pod: Object) -> bool:
        """Frees what was reserved for a pod whose write failed. False if that was nothing."""
    def release(self, pod: Object, port: int | None = None, node: str | None = None) -> bool:
        """Frees one of the pod's ports, or all, without waiting for an event. False if that was nothing."""
    def drop_node(self, node: str) -> list[Owner]:
        """Frees every port of a node that is gone, and returns the owners that lost one."""
    def holders(self, port: int, node: str | None = None) -> list[Owner]:
        """Who holds the port."""
    def holdings(self) -> list[PortHolding]:
        """Every port that is held, with its owner and stage."""
    def free_count(self, node: str | None = None) -> int:
        """How many ports are free on a node or, without one, at the cluster level."""
    def bitmap(self, node: str | None = None) -> PortBitmap:
        """A copy of one level's bitmap."""

class Indices(Follower):
    """TensorFusion's pod indices and their locks on each node, kept in step with the pods."""

    def __init__(self, *, domain: str = "tensor-fusion.ai") -> None: ...
    def next(self) -> int:
        """The next index of the ring."""
    def admit_forwarded(self, pod: Object, index: int) -> Admission:
        """On a replica that does not lead, admits the pod with the index that the leader answered."""
    def occupy(self, pod: Object, node: str | None = None, *, now: Time | None = None) -> bool:
        """Takes the lock of the pod's index on its node, or waits for it. True if the pod has it."""
    def release(self, pod: Object) -> list[Action]:
        """Ends the pod's lock or wait, and returns the writes for whoever gets the lock."""
    def holders(self, node: str, index: int) -> list[Owner]:
        """Who has the lock of that index on the node."""
    def waiters(self, node: str, index: int) -> list[Owner]:
        """Who waits for it, in order."""
    def holdings(self) -> list[IndexLock]:
        """Every lock that is held."""

def encode_claim(index: int, keys: Keys = ...) -> dict[str, str]:
    """The container limit that stands for an index."""

def decode_claim(pod: Object, keys: Keys = ...) -> int | None:
    """The index that a pod's limits stand for, or None."""

def pod_state(pod: Object, pods: Objects, keys: Keys = ...) -> list[Note]:
    """What a stored pod's port and index say of why it is not running, given the other pods."""

def index_capacity(keys: Keys = ...) -> dict[str, str]:
    """The resources that a node must advertise for pods with an index to fit."""

def offers_indices(node: Object, keys: Keys = ...) -> bool:
    """Whether the node advertises them."""

def announce_leader(address: str, namespace: str = "tensor-fusion-sys") -> Action:
    """The write by which a new leader publishes its address."""

def leader_address(config_map: Object) -> str | None:
    """The address that the leader's ConfigMap has, or None."""

def forward_url(route: str, address: str, pod_name: str = "", port: int = 8080) -> str:
    """The URL at which another replica asks the leader for a port or an index."""
