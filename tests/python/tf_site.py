"""A cluster as TensorFusion's operator leaves it, and a controller that takes it over by following events."""

import contextlib
import itertools
import json
import re
from collections import Counter

import yaml

import gpualloc as ga
from gpualloc import tensor_fusion as tf
from planning import ApiStore, merged
from support import ROOT, shared
from tf_objects import (
    CATALOGUE,
    KEYS,
    READY,
    amounts,
    claim,
    connection,
    gpu,
    gpu_node,
    hypervisor,
    in_pool,
    make,
    node,
    pool_spec,
    provider,
    worker,
    workload,
)

RELEASES = "current", "v1.34.4"
WATCHES = [watch for planner in tf.planners() for watch in planner.watches]
LATER_KINDS = "GPUNodeClaim", "GPUResourceQuota", "ProviderConfig"
HOSTNAME = "kubernetes.io/hostname"
#: Stands for any hash that the operator made.
THEIRS = "0123456789abcdef"


def definitions(release):
    folder = shared("data/tensor-fusion" if release == "current" else f"data/tensor-fusion/{release}")
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    return [yaml.load(path.read_text(), loader) for path in folder.glob("*.yaml")]


def documented_options(release):
    """The planners' options, from the listing in docs/moving.md."""
    section = (ROOT / "docs/moving.md").read_text().split("## TensorFusion")[1]
    names = {}
    exec(re.search(r"```python\n(.*?)```", section, re.DOTALL)[1], names)
    return names["current" if release == "current" else "v1_34_4"]


class CachingStore(ApiStore):
    """Nobody else writes, so a kind is listed again only after a write to it."""

    def __init__(self, *arguments):
        self.listed = {}
        super().__init__(*arguments)

    def all(self, kind):
        if kind not in self.listed:
            self.listed[kind] = super().all(kind)
        return self.listed[kind]

    def objects(self):
        return [one for _, kind in self._kinds for one in self.all(kind)]

    def create(self, body):
        self.listed.pop(body["kind"], None)
        return super().create(body)

    def patch(self, where, body, status=False):
        self.listed.pop(where[1], None)
        super().patch(where, body, status)

    def delete(self, where, options):
        self.listed.pop(where[1], None)
        super().delete(where, options)


@contextlib.contextmanager
def real_site(server, release):
    store = CachingStore(server, [one for one in WATCHES if release == "current" or one["kind"] not in LATER_KINDS])
    try:
        yield Site(store, release, server.new_namespace())
    finally:
        store.clear()


def template(name, **spec):
    return {"podTemplate": {"template": {"spec": {"containers": [{"name": name, "image": f"{name}:1"}], **spec}}}}


def owned_by(owner):
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True}
    return {"ownerReferences": [reference | {key: owner["metadata"][key] for key in ("name", "uid")}]}


def label(one, key):
    return one["metadata"].get("labels", {}).get(key)


def note(one, key):
    return one["metadata"].get("annotations", {}).get(key)


class Site:
    """The pool `c-own` selects five nodes, and `c-cloud` has bought one. Each has one GPU of 100 TFLOPS, of which the
    worker of one workload holds 90. Each of the five workloads of `c-own` has a client.

    It plays everything but the planners: the host's own work, the scheduler, the kubelets, the clients' controller
    and the cloud. `ended` has the time, kind and name of whatever was deleted."""

    def __init__(self, store, release, ns="ml"):
        self.store, self.ns, self.legacy = store, ns, release != "current"
        self.now = 4_000_000_000  # Long after anything was created, so that no planner waits for it to age.
        self.options = documented_options(release) | {"hypervisor_namespace": ns}
        self.options |= {"provisioning": True, "instance_types": CATALOGUE}
        self.ended, self.instances, self.plans = [], set(), {}
        self._addresses = itertools.count(1)
        self._fill()

    def add(self, one, **changes):
        return self.store.create(merged(merged(one, {"metadata": {"uid": None, "creationTimestamp": None}}), changes))

    def _address(self):
        return {"podIP": f"10.0.0.{next(self._addresses)}"}

    def objects(self):
        return [one for one in self.store.objects() if one["metadata"].get("namespace", self.ns) == self.ns]

    def pods(self, component):
        return [one for one in self.objects() if one["kind"] == "Pod" and label(one, KEYS.component) == component]

    def change_pool(self, name, patch):
        pools = self.store.get("TensorFusionCluster", "c")["spec"]["gpuPools"]
        pools = [merged(one, {"specTemplate": patch}) if one["name"] == name else one for one in pools]
        self.store.edit("TensorFusionCluster", "c", {"spec": {"gpuPools": pools}})

    # What the operator leaves.

    def _fill(self):
        components = {"worker": template("worker"), "hypervisor": template("hypervisor"), "client": {}}
        if self.legacy:
            components |= {"nodeDiscovery": template("discovery", restartPolicy="Never")}
        else:
            components["hypervisor"]["image"] = "hypervisor:1"
            self.add(provider(annotations={KEYS.provider_config_hash: THEIRS}))
        switches = ["autoUpdate"] if self.legacy else ["autoUpdateHypervisor", "autoUpdateWorker", "autoUpdateClient"]
        policy = dict.fromkeys(switches, True) | {"batchPercentage": 40, "batchInterval": "10m"}
        specs = {
            "own": pool_spec(template="t", nodePoolRollingUpdatePolicy=policy),
            "cloud": pool_spec(
                capacity={"minResources": amounts("100/1Gi")},
                nodeSelector={"nodeSelectorTerms": [{"matchExpressions": [{"key": "cloud", "operator": "Exists"}]}]},
                provisioningMode="Provisioned",
                nodeProvisioner={"nodeClass": "k"},
            ),
        }
        entries = [{"name": name, "specTemplate": one | {"componentConfig": components}} for name, one in specs.items()]
        vendor = {"name": "aws", "type": "aws", "params": {"defaultRegion": "r1"}}
        cluster = self.add(make("TensorFusionCluster", "c", spec={"gpuPools": entries, "computingVendor": vendor}))
        self.add(make("SchedulingConfigTemplate", "t", spec={"placement": {"mode": "CompactFirst"}}))
        self.add(make("GPUNodeClass", "k", spec={}))
        self.add(make("WorkloadProfile", "f", ns=self.ns, spec={"poolName": "c-own"}))
        own, cloud = (self._add_pool(entry, cluster) for entry in entries)
        for number in range(5):
            made = self._add_gpu_node(f"n{number}", f"n{number}", own)
            self._add_machine(made, self.add(node(f"n{number}")), number)
        self._add_machine(*self._add_bought_node(cloud), 5)
        self._keep_clients()

    def _add_pool(self, entry, cluster):
        versions = {}
        for name in ("hypervisor", "worker", "client"):
            versions |= {name: THEIRS, f"{name}ConfigSynced": True, f"{name}UpdateProgress": 100}
        status = {stem + unit: "0" for stem in ("total", "virtual", "available") for unit in ("TFlops", "VRAM")}
        status |= {"phase": "Running", "readyNodes": 1, "notReadyNodes": 0, "componentStatus": versions}
        notes = {} if self.legacy else {KEYS.provider_config_revisions: json.dumps({"nvidia": THEIRS})}
        made = make("GPUPool", f"c-{entry['name']}", labels={KEYS.managed_by: "c"}, annotations=notes, status=status)
        return self.add(made, spec=entry["specTemplate"], metadata=owned_by(cluster))

    def _add_gpu_node(self, name, on, pool, labels=None, spec=None, **status):
        if self.legacy:
            status |= {"kubernetesNodeName": on, "virtualTFlops": "100", "virtualVRAM": "40Gi"}
        labels = in_pool(pool["metadata"]["name"]) | (labels or {})
        made = gpu_node(name, "100/40Gi", "10/4Gi", labels=labels, status=status, spec=spec or {})
        return self.add(made, metadata=owned_by(pool))

    def _add_bought_node(self, pool):
        name, spec = "c-cloud-abcdefgh", {"manageMode": "Provisioned"}
        labels = {"gpu": None, "cloud": "true", KEYS.node_provisioner: name}
        if self.legacy:
            self.instances.add(name)
            spec["cloudVendorParam"] = json.dumps({"NodeName": name, "TFlopsOffered": "100", "VRAMOffered": "40Gi"})
            where = {"instanceID": name, "region": "r1"}
            made = owner = self._add_gpu_node(name, "ip-10-0-1-7", pool, {KEYS.cluster: "c"}, spec, nodeInfo=where)
        else:
            order = merged(claim(name), {"metadata": {"labels": None}})
            owner = self.add(order, metadata={"labels": in_pool("c-cloud")})
            made = self._add_gpu_node("ip-10-0-1-7", "", pool, {KEYS.node_provisioner: name}, spec)
        return made, self.add(node("ip-10-0-1-7", labels), metadata=owned_by(owner))

    def _add_gpu(self, name, of, on, available):
        made = gpu(name, on, available=available, gpuModel="NVIDIA A100")
        labels = {KEYS.managed_by: of["metadata"]["name"], KEYS.gpu_pool: label(of, KEYS.managed_by)}
        status = dict.fromkeys(["vendor", "usedBy"] if self.legacy else [])
        self.add(made, metadata=owned_by(of) | {"labels": labels}, status=status)

    def _add_machine(self, of, machine, number):
        on, pool, name = machine["metadata"]["name"], label(of, KEYS.managed_by), f"w{number}"
        self._add_gpu(f"g{number}", of, on, "100/40Gi" if self.legacy else "10/4Gi")  # As v1.34.4 resets it.
        labels = {KEYS.component: "hypervisor", KEYS.pool_prefix + pool: "true", KEYS.pod_template_hash: THEIRS}
        arguments = [] if self.legacy else ["--isolation-policy=static", "--isolation-mode=soft"]
        self._add_hypervisor(
            of, {"name": f"hypervisor-{of['metadata']['name']}", "node": on, "labels": labels, "args": arguments}
        )
        owner = self.add_workload(name, pool, {"podTemplateHash": THEIRS, self._count_key: 1})
        held = {"gpu": f"g{number}", "port_number": 40000, "gpu_pool": None} if self.legacy else {"gpu_pool": pool}
        held |= {} if self.legacy else {"gpu_ids": f"g{number}"}
        pod = worker(f"{name}-tf-worker-x", "90/36Gi", ns=self.ns, on=on, hash=THEIRS, **held)
        self.add(pod, metadata=owned_by(owner) | {"labels": {KEYS.workload: name}}, status=self._address())
        link = connection(name, pod["metadata"]["name"], self.ns, name)
        self.add(link, spec={"clientPod": None} if self.legacy else {})

    @property
    def _count_key(self):
        return "replicas" if self.legacy else "workerCount"

    def add_workload(self, name, pool, status=None, request="90/36Gi"):
        resources = {"requests": amounts(request), "limits": amounts(request)}
        return self.add(workload(name, self.ns, None, poolName=pool, replicas=1, resources=resources), status=status)

    def _add_hypervisor(self, of, recipe):
        pod = hypervisor(recipe["node"], self.ns, labels=recipe["labels"])
        pod["spec"]["containers"][0]["args"] = recipe["args"]
        self.add(pod, metadata=owned_by(of) | {"name": recipe["name"], "finalizers": None})

    # The controller.

    def start(self):
        """A new process, which knows only what it lists."""
        self.planners = tf.planners(options=self.options)
        objects = self.objects()
        self._seen = {one["metadata"]["uid"]: one for one in objects}
        self._snapshot = ga.Snapshot(objects)
        self._gpus = None if self.legacy else tf.GpuAllocator()
        self._writes = self._gpus.sync(objects, now=self.now) if self._gpus else []
        self._due = {
            (at, (one["metadata"].get("namespace", ""), one["metadata"]["name"])): self.now
            for at, planner in enumerate(self.planners)
            for one in self._snapshot.list(planner.kind)
        }
        return self

    def run(self, seconds, dice=None):
        """With `dice`, passes go in any order, and the process is often killed between two actions."""
        end, passes = self.now + seconds, Counter()
        while True:
            self._play_the_others()
            key = min(self._due, key=lambda one: (self._due[one], dice.random() if dice else 0, one))
            if self._due[key] > end:
                self.now = end
                return self
            self.now = max(self.now, self._due.pop(key))
            planner, name = self.planners[key[0]], key[1]
            plan = planner.plan(self._snapshot.find(planner.kind, name), self._snapshot, self.now)
            self.plans[planner.name, name[1]] = plan
            passes[key, self.now] += not plan.settled
            assert passes[key, self.now] < 40, f"{planner.name} {name} repeats {plan.actions}"
            killed = dice and not plan.settled and dice.random() < 0.15
            for action in plan.actions[: dice.randrange(len(plan.actions)) if killed else None]:
                self._carry_out(action)
            self._follow(quietly=any(action["counts_retry"] for action in plan.actions) and key)
            if plan.requeue_after is not None or plan.error:
                self._queue(key, 60 if plan.requeue_after is None else plan.requeue_after)
            if killed:
                self.start()

    def _queue(self, key, delay=0):
        self._due[key] = min(self._due.get(key, self.now + delay), self.now + delay)

    def _follow(self, quietly=None):
        before, self._seen = self._seen, {one["metadata"]["uid"]: one for one in self.objects()}
        events = [{"type": "DELETED", "object": one} for uid, one in before.items() if uid not in self._seen]
        events += [{"type": "MODIFIED", "object": one} for uid, one in self._seen.items() if before.get(uid) != one]
        for event in events:
            self._snapshot.apply(event)
            self._writes += self._gpus.apply(event, now=self.now) if self._gpus else []
            for at, planner in enumerate(self.planners):
                for name in planner.affected(event, self._snapshot):
                    if (at, name) != quietly:
                        self._queue((at, name))
        held = Counter()
        for pod in self.pods("worker") if events else []:
            for name in filter(None, (note(pod, KEYS.gpu_ids) or note(pod, KEYS.gpu) or "").split(",")):
                held[name] += int(note(pod, KEYS.tflops_request))
        assert max(held.values(), default=0) <= 100, f"a GPU is over-committed: {held}"
        return bool(events)

    def _carry_out(self, action):
        body, work = action["body"], action["work"]
        if action["verb"] == "delete":
            self.ended.append((self.now, action["kind"], action["name"]))
        self.store.carry_out(action)
        if work in ("replace-hypervisor", "remove-hypervisor"):
            self.ended.append((self.now, "Pod", body["name"]))
            self.store.remove("Pod", body["name"])
        elif work == "create-hypervisor":
            self._add_hypervisor(self.store.get("GPUNode", action["name"]), body)
        elif work in ("test-cloud-connection", "terminate-instance"):
            self.instances.discard(body.get("instance_id"))
            self.store.edit(action["kind"], action["name"], body["on_success"])
        elif work == "create-instance":
            name = body["parameters"]["NodeName"]
            assert name not in self.instances
            self.instances.add(name)
            self.store.edit("GPUNode", name, {"status": {"nodeInfo": {"instanceID": name, "region": "r1"}}})
            self.add(node(f"ip-{name}", {"gpu": None, KEYS.node_provisioner: name}))

    def _play_the_others(self):
        while self._follow() or self._writes:
            if self._writes:
                self._writes = self._gpus.expire(self.now)
                while self._writes:
                    self.store.carry_out(self._writes.pop())
        if self._keep_clients() | self._discover() | self._start_a_worker():
            self._play_the_others()

    def _keep_clients(self):
        missing = {f"app{number}" for number in range(5)} - {one["metadata"]["name"] for one in self.pods("client")}
        for name in sorted(missing):
            version = self.store.get("GPUPool", "c-own")["status"]["componentStatus"]["client"]
            labels = {KEYS.component: "client", KEYS.enabled: "true", KEYS.gpu_pool: "c-own"}
            pod = make("Pod", name, ns=self.ns, labels=labels | {KEYS.pod_template_hash: version})
            self.add(pod, spec={"containers": [{"name": "app", "image": "app:1"}]}, metadata={"finalizers": None})
        return bool(missing)

    def _discover(self):
        have = {label(one, KEYS.managed_by) for one in self._snapshot.list("GPU")}
        names = [one["metadata"]["ownerReferences"][0]["name"] for one in self._snapshot.list("Job")]
        new = [self.store.get("GPUNode", name) for name in names if name not in have]
        for of in new:
            self._add_gpu(f"g-{of['metadata']['name']}", of, of["status"]["kubernetesNodeName"], "100/40Gi")
        return bool(new)

    def _start_a_worker(self):
        for pod in self.pods("worker"):
            if pod["spec"].get("nodeName") or pod["metadata"].get("deletionTimestamp"):
                continue
            with contextlib.suppress(ga.Refused):
                placed = self._gpus and self._gpus.place(pod, now=self.now)
                on = placed.node if placed else pod["spec"]["nodeSelector"][HOSTNAME]
                self._bind(pod["metadata"]["name"], on, placed.annotations if placed else {})
                return True
        return False

    def _bind(self, name, on, annotations):
        if isinstance(self.store, ApiStore):
            binding = {"metadata": {"name": name, "annotations": annotations}, "target": {"name": on}}
            self.store.server.request("POST", self.store.server.path("v1", "Pod", self.ns, name) + "/binding", binding)
        else:
            self.store.edit("Pod", name, {"metadata": {"annotations": annotations}, "spec": {"nodeName": on}})
        self.store.edit("Pod", name, {"status": {"phase": "Running", **self._address(), **READY}})
