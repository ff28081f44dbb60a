"""A vendor of your own, described as data."""

import gpualloc as ga

acme = {
    "word": "Acme",
    "resourceCountName": "acme.example/card",
    "resourceMemoryName": "acme.example/gib",
    "memoryUnit": 1024,
    "registerKey": "acme.example/register",
}
node = {"kind": "Node", "metadata": {"name": "n1", "annotations": {"acme.example/register": "a,4,8192,100,A1,0,true:"}}}
limits = {"acme.example/card": 1, "acme.example/gib": 2}
pod = {"metadata": {"name": "web"}, "spec": {"containers": [{"resources": {"limits": limits}}]}}

cluster = ga.Cluster([node], {"customVendors": [acme]})
placement = cluster.place(cluster.admit(pod).pod)
assert placement.annotations["hami.io/Acme-devices-allocated"] == "a,Acme,2048,0:;"
