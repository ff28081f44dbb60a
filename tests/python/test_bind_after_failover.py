import gpualloc as ga
from extender_nodes import LOCK, MEMORY, gpu_node, gpu_pod


def stored(name):
    pod = gpu_pod(name, "NVIDIA", MEMORY)
    pod["metadata"]["uid"] = name
    return pod


def bind(extender, name):
    return extender.bind({"PodName": name, "PodNamespace": "default", "PodUID": name, "Node": "node"}, now=0)


def test_bind_tells_a_locked_node_from_other_refusals():
    node = gpu_node("node", "NVIDIA", 1)
    node["metadata"]["annotations"][LOCK] = "1970-01-01T00:00:00Z,default,holder"
    extender = ga.Extender(ga.Cluster([node, stored("holder")]))
    extender.filter({"Pod": stored("web"), "NodeNames": ["node"]}, now=0)
    answer = bind(extender, "web")
    assert (answer.writes, answer.retry, answer.reason) == (None, False, "taken")
    assert bind(extender, "unfiltered").reason is None


def test_a_reservation_gives_way_to_a_pod_that_another_leader_bound():
    cluster = ga.Cluster([gpu_node("node", "NVIDIA", 2)])
    extender = ga.Extender(cluster)
    extender.filter({"Pod": stored("web"), "NodeNames": ["node"]}, now=0)

    def rival_takes(name, placement):
        rival = stored(name)
        rival["metadata"]["annotations"] = placement.annotations
        rival["spec"]["nodeName"] = "node"
        cluster.apply({"type": "ADDED", "object": rival}, now=0)

    first = bind(extender, "web").writes.placement
    rival_takes("rival-1", first)
    second = bind(extender, "web").writes.placement
    assert second.annotations["hami.io/vgpu-devices-allocated"] != first.annotations["hami.io/vgpu-devices-allocated"]
    rival_takes("rival-2", second)
    assert bind(extender, "web").reason == "no-fit"
