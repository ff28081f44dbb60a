// Command go measures the Go package for `make bench`. It takes a dump of a cluster and a pod, and prints the median
// processor time of each kind of call, in nanoseconds.
package main

/*
#cgo CXXFLAGS: -std=c++20 -O3 -DNDEBUG -I${SRCDIR}/../../include
void empty(void);
long processor_ns(void);
void add_holder(const char* ns, const char* name, const char* uid, const char* node);
long assign_all(void);
void release_all(void);
*/
import "C"

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"gpualloc"
)

const count = 2000

var times = map[string][]float64{}

// measure times work that makes count calls.
func measure(name string, work func()) {
	start := C.processor_ns()
	work()
	times[name] = append(times[name], float64(C.processor_ns()-start)/count)
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func measurePorts(owners []gpualloc.Owner) {
	nodes := make([]string, count)
	for at, owner := range owners {
		nodes[at] = fmt.Sprintf("gpu-node-%05d", at%40)
		C.add_holder(C.CString(owner.Namespace), C.CString(owner.Name), C.CString(owner.UID), C.CString(nodes[at]))
	}
	ports := must(gpualloc.NewPortAllocator(nil))
	defer ports.Close()
	for range 301 {
		var ours, peers int
		measure("port", func() {
			for at := range owners {
				ours += must(ports.Assign(owners[at], nodes[at], time.Time{}))
			}
		})
		for _, owner := range owners {
			must(ports.Release(owner))
		}
		measure("cpp_port", func() { peers = int(C.assign_all()) })
		C.release_all()
		measure("empty", func() {
			for range count {
				C.empty()
			}
		})
		if ours != peers {
			log.Fatalf("the ports add up to %d from Go, and to %d in C++", ours, peers)
		}
	}
}

func measurePlacing(owners []gpualloc.Owner, dump, manifest []byte) {
	pods := make([]*corev1.Pod, count)
	for at, owner := range owners {
		pods[at] = &corev1.Pod{}
		must(0, json.Unmarshal(manifest, pods[at]))
		pods[at].TypeMeta = metav1.TypeMeta{} // As from an informer.
		pods[at].Namespace, pods[at].Name, pods[at].UID = owner.Namespace, owner.Name, types.UID(owner.UID)
	}
	cluster := must(gpualloc.NewCluster(nil))
	defer cluster.Close()
	must(cluster.Sync(dump, nil))
	for range 21 {
		measure("place", func() {
			for _, pod := range pods {
				if len(must(cluster.Place(pod, nil)).Grants) != 1 {
					log.Fatal("a pod got no device")
				}
			}
		})
		for _, owner := range owners {
			if !must(cluster.Cancel(owner)) {
				log.Fatal("a pod had no reservation")
			}
		}
		measure("marshal", func() {
			for _, pod := range pods {
				must(json.Marshal(pod))
			}
		})
	}
}

func main() {
	owners := make([]gpualloc.Owner, count)
	for at := range owners {
		number := fmt.Sprint(100_000 + at)
		owners[at] = gpualloc.Owner{
			Namespace: "inference", Name: "chat-9c7549db4-" + number, UID: "d5f64f08-1a8f-4817-857c-81c102" + number,
		}
	}
	measurePorts(owners)
	measurePlacing(owners, must(os.ReadFile(os.Args[1])), []byte(os.Args[2]))
	medians := map[string]float64{}
	for name, taken := range times {
		slices.Sort(taken)
		medians[name] = taken[len(taken)/2]
	}
	must(0, json.NewEncoder(os.Stdout).Encode(medians))
}
