package gpualloc_test

import (
	"errors"
	"fmt"
	"log"
	"net/netip"
	"time"

	"gpualloc"
)

func ExampleCluster_Place() {
	cluster, err := gpualloc.NewCluster(nil)
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()
	if _, err := cluster.Sync(`{"kind": "Node", "metadata": {"name": "n1", "annotations":
		{"hami.io/node-nvidia-register": "GPU-0,10,16000,100,NVIDIA-T4,0,true:"}}}`, nil); err != nil {
		log.Fatal(err)
	}

	for _, name := range []string{"train-0", "train-1"} {
		// A *corev1.Pod would do as well.
		placement, err := cluster.Place(`{"metadata": {"namespace": "ml", "name": "`+name+`"}, "spec": {"containers":
			[{"resources": {"limits": {"nvidia.com/gpu": 1, "nvidia.com/gpumem": 9000}}}]}}`, nil)
		switch {
		case errors.Is(err, gpualloc.ErrNoFit):
			fmt.Println(name, "must wait")
		case err != nil:
			log.Fatal(err)
		default:
			fmt.Println(name, placement.Node, placement.Annotations["hami.io/vgpu-devices-allocated"])
		}
	}
	// Output:
	// train-0 n1 GPU-0,NVIDIA,9000,0:;
	// train-1 must wait
}

func ExampleCluster_Explain() {
	cluster := halfFullCluster() // Two nodes, each with a pod on 6,000 of its card's 16,000 MiB.
	defer cluster.Close()

	report, err := cluster.Explain(gpuPod("large", 15000), nil)
	if err != nil {
		log.Fatal(err)
	}
	lack := report.NearestMiss.Obstacles[0]
	fmt.Println(report.Message)
	fmt.Println(lack.Device, lack.Reason, lack.Wanted, lack.Free, lack.Holders)
	// Output:
	// pod ml/large: does not fit now
	// n1-0 CardInsufficientMemory 15000 10000 [ml/on-n1]
}

func ExampleCluster_Hold() {
	cluster := halfFullCluster() // Two nodes, each with a pod on 6,000 of its card's 16,000 MiB.
	defer cluster.Close()

	plan, err := cluster.PlanMoves(gpuPod("large", 15000), 8, nil, nil)
	if err != nil {
		log.Fatal(err)
	}
	for _, step := range plan.Steps {
		fmt.Println(step.Verb, step.Pod, "to", step.Node)
	}
	evictions, err := cluster.Hold(plan, 10*time.Minute)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(evictions[0].Verb, evictions[0].Kind, evictions[0].Name)
	// Output:
	// move ml/on-n1 to n2
	// place ml/large to n1
	// create Eviction on-n1
}

func ExampleScenario() {
	cluster := halfFullCluster() // Two nodes, each with a pod on 6,000 of its card's 16,000 MiB.
	defer cluster.Close()
	scenario, err := gpualloc.NewScenario(cluster)
	if err != nil {
		log.Fatal(err)
	}
	defer scenario.Close()

	if err := scenario.Remove(gpualloc.Owner{Namespace: "ml", Name: "on-n2"}); err != nil {
		log.Fatal(err)
	}
	report, err := scenario.Explain(gpuPod("large", 15000), nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Prospect, report.Best)
	// Output: fits [n2]
}

func ExampleExtender() {
	cluster := halfFullCluster()
	defer cluster.Close()
	extender, err := gpualloc.NewExtender(cluster, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer extender.Close()

	// A server would pass the body of the request.
	request := map[string]any{"Pod": gpuPod("small", 1000), "NodeNames": []string{"n2"}}
	if _, err := extender.Filter(request); err != nil {
		log.Fatal(err)
	}
	response, err := extender.Prioritize(request)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", response)
	// Output: [{"Host":"n2","Score":10}]
}

func ExamplePortAllocator() {
	ports, err := gpualloc.NewPortAllocator(&gpualloc.PortOptions{NodeRange: "40000-40001"})
	if err != nil {
		log.Fatal(err)
	}
	defer ports.Close()

	fmt.Println(ports.Assign(gpualloc.Owner{Namespace: "ml", Name: "a"}, "n1", time.Now().Add(time.Minute)))
	_, err = ports.AssignMany(gpualloc.Owner{Namespace: "ml", Name: "b"}, "n1", 2, time.Time{})
	var refused *gpualloc.RefusedError
	if errors.As(err, &refused) {
		fmt.Println(refused.Reason, refused.Wanted, refused.Free)
	}
	// Output:
	// 40000 <nil>
	// exhausted 2 1
}

func ExampleHostPorts() {
	ports, err := gpualloc.NewHostPorts(nil)
	if err != nil {
		log.Fatal(err)
	}
	defer ports.Close()
	if _, err := ports.Sync(`{"kind": "PodList", "items": [{"metadata": {"namespace": "ml", "name": "old"},
		"spec": {"containers": [{"ports": [{"hostPort": 42000}]}]}}]}`, nil); err != nil {
		log.Fatal(err)
	}
	fmt.Println(ports.Assign(`{"metadata": {"namespace": "ml", "name": "new"}}`, ""))
	// Output: 42001 <nil>
}

func ExampleIndexLocks() {
	locks, err := gpualloc.NewIndexLocks(128)
	if err != nil {
		log.Fatal(err)
	}
	defer locks.Close()

	first, second := gpualloc.Owner{Namespace: "ml", Name: "a"}, gpualloc.Owner{Namespace: "ml", Name: "b"}
	fmt.Println(locks.Occupy(first, "n1", 7, time.Time{}))
	fmt.Println(locks.Occupy(second, "n1", 7, time.Time{}))
	fmt.Println(locks.Release(first))
	// Output:
	// true [] <nil>
	// false [] <nil>
	// [{ml/b n1 7 reserved}] <nil>
}

func ExampleAllocateIPs() {
	layout := gpualloc.IPLayout{Space: netip.MustParsePrefix("10.0.0.0/24"), BlockSize: 10, Quota: 2}
	shares, err := gpualloc.AllocateIPs(layout, []gpualloc.ClusterBlocks{{Name: "a"}, {Name: "b"}}, false)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(shares["b"].Ranges, shares["b"].Exclusions)
	// Output: [10.0.0.21-10.0.0.40] [10.0.0.0-10.0.0.20 10.0.0.41-10.0.0.255]
}

func ExampleDRAAllocator() {
	allocator, err := gpualloc.NewDRAAllocator(nil)
	if err != nil {
		log.Fatal(err)
	}
	defer allocator.Close()
	if _, err := allocator.Sync(`[
		{"kind": "Node", "metadata": {"name": "n1"}},
		{"kind": "DeviceClass", "metadata": {"name": "gpu"}},
		{"kind": "ResourceSlice", "metadata": {"name": "s"}, "spec": {"driver": "gpu.example.com", "nodeName": "n1",
			"pool": {"name": "n1", "generation": 1, "resourceSliceCount": 1}, "devices": [{"name": "gpu-0"}]}}]`, nil); err != nil {
		log.Fatal(err)
	}
	claims := func(name string) []string {
		return []string{`{"metadata": {"namespace": "ml", "name": "` + name + `"},
			"spec": {"devices": {"requests": [{"name": "r", "exactly": {"deviceClassName": "gpu"}}]}}}`}
	}

	reservation, err := allocator.Allocate(claims("first"), "n1", gpualloc.Owner{})
	if err != nil {
		log.Fatal(err)
	}
	verdict, err := allocator.Explain(claims("second"), "n1")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(reservation.Result, verdict.Result, verdict.Reasons["second/r"].Rejections[0].Holders)
	// Output: allocated unfit [ml/first]
}

func ExamplePlanner() {
	planner, err := gpualloc.NewPlanner("DPUServiceIPAM", nil)
	if err != nil {
		log.Fatal(err)
	}
	defer planner.Close()
	observed, err := gpualloc.NewSnapshot()
	if err != nil {
		log.Fatal(err)
	}
	defer observed.Close()

	ipam := `{"apiVersion": "svc.dpu.nvidia.com/v1alpha1", "kind": "DPUServiceIPAM",
		"metadata": {"namespace": "dpf", "name": "pool", "resourceVersion": "7"},
		"spec": {"subnet": {"subnet": "10.0.0.0/24", "gateway": "10.0.0.1", "perNodeIPCount": 10}}}`
	if err := observed.Sync("", ipam, nil); err != nil {
		log.Fatal(err)
	}
	plan, err := planner.Plan(ipam, observed, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(plan.Actions[0].Verb, plan.Actions[0].Name, plan.Settled)
	// Output: patch pool false
}
