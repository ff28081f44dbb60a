// Times Kubernetes' own allocator on the scene that bench_dra reads, on one core.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"

	core "k8s.io/api/core/v1"
	resource "k8s.io/api/resource/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"
)

// A scene has the slices of one node, named NODE, and for each node the devices that are taken.
type scene struct {
	Classes     classes
	Slices      []resource.ResourceSlice
	Taken       [][]string
	Claims      []*resource.ResourceClaim
	Repetitions int
}

type classes []*resource.DeviceClass

func (all classes) List() ([]*resource.DeviceClass, error) { return all, nil }

func (all classes) Get(name string) (*resource.DeviceClass, error) {
	for _, class := range all {
		if class.Name == name {
			return class, nil
		}
	}
	return nil, fmt.Errorf("no class %q", name)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func processorTime() int64 {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return usage.Utime.Nano() + usage.Stime.Nano()
}

// load makes the nodes. They share their lists of devices, which spares gigabytes and can only help the allocator.
func load(given scene) ([]*core.Node, structured.Allocator) {
	var nodes []*core.Node
	var published []*resource.ResourceSlice
	state := structured.AllocatedState{
		AllocatedDevices:         sets.New[structured.DeviceID](),
		AllocatedSharedDeviceIDs: sets.New[structured.SharedDeviceID](),
		AggregatedCapacity:       structured.NewConsumedCapacityCollection(),
	}
	for number, taken := range given.Taken {
		name := fmt.Sprintf("n%06d", number)
		nodes = append(nodes, &core.Node{ObjectMeta: meta.ObjectMeta{Name: name}})
		for _, slice := range given.Slices {
			slice.Name = strings.ReplaceAll(slice.Name, "NODE", name)
			slice.Spec.NodeName, slice.Spec.Pool.Name = &name, name
			published = append(published, &slice)
		}
		for _, device := range taken {
			state.AllocatedDevices.Insert(structured.MakeDeviceID(given.Slices[0].Spec.Driver, name, device))
		}
	}
	// The defaults of Kubernetes 1.37.
	features := structured.Features{
		AdminAccess: true, ConsumableCapacity: true, DeviceBindingAndStatus: true,
		DeviceTaints: true, PartitionableDevices: true, PrioritizedList: true,
	}
	compiled := cel.NewCache(10, cel.Features{EnableConsumableCapacity: true})
	allocator, err := structured.NewAllocator(context.Background(), features, state, given.Classes, published, compiled)
	check(err)
	return nodes, allocator
}

func main() {
	runtime.GOMAXPROCS(1)
	var given scene
	check(json.NewDecoder(os.Stdin).Decode(&given))
	var times []int64
	fits := 0
	for range given.Repetitions {
		nodes, allocator := load(given)
		runtime.GC()
		fits = 0
		start := processorTime()
		for _, node := range nodes {
			results, err := allocator.Allocate(context.Background(), node, given.Claims)
			check(err)
			if results != nil {
				fits++
			}
		}
		times = append(times, processorTime()-start)
	}
	slices.Sort(times)
	fmt.Printf("{\"ns\": %d, \"fits\": %d}\n", times[len(times)/2], fits)
}
