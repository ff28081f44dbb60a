package gpualloc_test

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"testing"

	"gpualloc"
)

// These are built as the types of k8s.io/api are, and like an informer's objects they leave their kind empty.
type (
	TypeMeta struct {
		Kind       string `json:"kind,omitempty"`
		APIVersion string `json:"apiVersion,omitempty"`
	}
	Node struct {
		TypeMeta `json:",inline"`
		Metadata object `json:"metadata"`
		Status   object `json:"status,omitempty"`
	}
	Pod struct {
		TypeMeta `json:",inline"`
		Metadata object `json:"metadata"`
		Spec     object `json:"spec"`
		Status   object `json:"status,omitempty"`
	}
	PodList struct {
		TypeMeta `json:",inline"`
		Items    []Pod `json:"items"`
	}
	Unstructured             struct{ Object object }
	DeletedFinalStateUnknown struct {
		Key string
		Obj any
	}
	object = map[string]any
)

func (u *Unstructured) MarshalJSON() ([]byte, error) { return json.Marshal(u.Object) }

func gpuNode(name string) *Node {
	register := object{"hami.io/node-nvidia-register": name + "-0,10,16000,100,NVIDIA-T4,0,true:"}
	return &Node{
		Metadata: object{"name": name, "annotations": register},
		Status:   object{"allocatable": object{"pods": "110", "nvidia.com/gpu": "10"}},
	}
}

func gpuPod(name string, memory int) *Pod {
	limits := object{"nvidia.com/gpu": 1, "nvidia.com/gpumem": memory}
	containers := []object{{"name": "main", "resources": object{"limits": limits}}}
	return &Pod{
		Metadata: object{"namespace": "ml", "name": name, "uid": name},
		Spec:     object{"schedulerName": "hami-scheduler", "containers": containers},
	}
}

func runningPod(node string) *Pod {
	pod := gpuPod("on-"+node, 6000)
	pod.Metadata["annotations"] = object{"hami.io/vgpu-node": node, "hami.io/vgpu-devices-allocated": node + "-0,NVIDIA,6000,0:;"}
	pod.Metadata["ownerReferences"] = []object{{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "r", "uid": "r", "controller": true}}
	pod.Spec["nodeName"], pod.Status = node, object{"phase": "Running"}
	return pod
}

func halfFullCluster() *gpualloc.Cluster {
	cluster := must(gpualloc.NewCluster(nil))
	must(cluster.Sync([]any{gpuNode("n1"), gpuNode("n2"), runningPod("n1"), runningPod("n2")}, nil))
	return cluster
}

func owner(name string) gpualloc.Owner { return gpualloc.Owner{Namespace: "ml", Name: name, UID: name} }

func captured(name string) []byte { return must(os.ReadFile("../../tests/data/" + name)) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(fmt.Sprintf("%T: %v", err, err))
	}
	return value
}

func errorOf[T any](_ T, err error) error { return err }

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
