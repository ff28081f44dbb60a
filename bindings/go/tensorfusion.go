package gpualloc

// #include <gpualloc.h>
import "C"

import "time"

// HostPortOptions configure [HostPorts]. As in TensorFusion's flags, a range excludes its end. It may be [Off].
type HostPortOptions struct {
	NodeRange    string           `json:"node_range,omitzero"`    // The default is "40000-42000".
	ClusterRange string           `json:"cluster_range,omitzero"` // The default is "42000-62000".
	Excluded     []int            `json:"excluded,omitzero"`      // These are never handed out.
	Domain       string           `json:"domain,omitzero"`        // Of every key. The default is "tensor-fusion.ai".
	Reservation  time.Duration    `json:"reservation,omitzero"`   // The default is two minutes.
	Now          func() time.Time `json:"-"`                      // It replaces time.Now.
}

// HostPorts is TensorFusion's host ports, kept in step with the pods. A port is free again when its pod has stopped or
// is gone. Ports that pods set by hand count too. A node of "" means the cluster level.
type HostPorts struct{ Follower }

// NewHostPorts returns host ports that are not ready until their first Sync.
func NewHostPorts(options *HostPortOptions) (*HostPorts, error) {
	p := &HostPorts{Follower{clock: orZero(options).Now}}
	return opened(p, p.open(func(in *input, made *cHandle) cResult {
		return C.gpualloc_host_ports_new(optional(in, options), made)
	}).done())
}

// Admit gives a pod that is labelled host-port: auto a cluster-level port. Any other pod passes unchanged.
func (p *HostPorts) Admit(pod any, options *AdmitOptions) (*Admission, error) {
	return p.admit(pod, options)
}

// Assign reserves a port, to be written to the pod's port-number annotation. A pod with a name gets the same one
// again. It is refused with [ErrExhausted], [ErrNotReady] or [ErrNotLeader].
func (p *HostPorts) Assign(pod any, node string) (int, error) {
	return p.send(func(h cHandle, in *input) cResult {
		return C.gpualloc_host_ports_assign(h, in.object(pod), text(node), p.clock.now())
	}).number()
}

// AssignForwarded reserves a new port on the leader, for a replica that does not lead.
func (p *HostPorts) AssignForwarded(podName string) (int, error) {
	return p.call(func(h cHandle) cResult {
		return C.gpualloc_host_ports_assign_forwarded(h, text(podName), p.clock.now())
	}).number()
}

// AdmitForwarded admits a pod with the port that the leader answered.
func (p *HostPorts) AdmitForwarded(pod any, port int) (*Admission, error) {
	return p.admitForwarded(pod, port)
}

// Cancel frees what was reserved for a pod whose write failed, and reports whether that was anything.
func (p *HostPorts) Cancel(pod any) (bool, error) {
	return p.send(func(h cHandle, in *input) cResult { return C.gpualloc_host_ports_cancel(h, in.object(pod)) }).flag()
}

// Release frees all of a pod's ports now, as its events would, and reports whether it had any.
func (p *HostPorts) Release(pod any) (bool, error) {
	return p.send(func(h cHandle, in *input) cResult { return C.gpualloc_host_ports_release(h, in.object(pod)) }).flag()
}

// DropNode frees every port of a node that is gone, and returns the owners that lost one.
func (p *HostPorts) DropNode(node string) ([]Owner, error) { return p.dropNode(node) }

// Holdings returns every port that is held, sorted by owner.
func (p *HostPorts) Holdings() ([]PortHolding, error) { return p.portHoldings() }

// FreeCount returns how many ports are free on a node, or at cluster level.
func (p *HostPorts) FreeCount(node string) (int, error) { return p.freeCount(node) }

func (f *Follower) admitForwarded(pod any, number int) (*Admission, error) {
	return decode[*Admission](f.send(func(h cHandle, in *input) cResult {
		return C.gpualloc_admit_forwarded(h, in.object(pod), C.int64_t(number))
	}))
}

// IndicesOptions configure [Indices].
type IndicesOptions struct {
	Domain string           `json:"domain,omitzero"` // Of every key. The default is "tensor-fusion.ai".
	Now    func() time.Time `json:"-"`               // It replaces time.Now.
}

// Indices is TensorFusion's ring indices and their locks, kept in step with the pods. The writes that it returns are
// handovers: each annotates a bound pod with the lock that it now holds.
type Indices struct{ Follower }

// NewIndices returns indices that are not ready until their first Sync.
func NewIndices(options *IndicesOptions) (*Indices, error) {
	i := &Indices{Follower{clock: orZero(options).Now}}
	return opened(i, i.open(func(in *input, made *cHandle) cResult {
		return C.gpualloc_indices_new(optional(in, options), made)
	}).done())
}

// Admit puts the claim of the next index on a worker's containers. Any other pod passes unchanged.
func (i *Indices) Admit(pod any, options *AdmitOptions) (*Admission, error) {
	return i.admit(pod, options)
}

// Next returns the next of 1, 2, ... 128, 1, ... It is refused with [ErrNotReady] or [ErrNotLeader].
func (i *Indices) Next() (int, error) {
	return i.call(func(h cHandle) cResult { return C.gpualloc_indices_next(h) }).number()
}

// AdmitForwarded admits a pod with the index that the leader answered.
func (i *Indices) AdmitForwarded(pod any, index int) (*Admission, error) {
	return i.admitForwarded(pod, index)
}

// Occupy reports whether the pod holds the lock on its index at a node, or at its own if that is "". If so, write the
// index annotation with the binding. If not, bind without it, and a handover follows.
func (i *Indices) Occupy(pod any, node string) (bool, error) {
	return i.send(func(h cHandle, in *input) cResult {
		return C.gpualloc_indices_occupy(h, in.object(pod), text(node), i.clock.now())
	}).flag()
}

// Release gives up a pod's lock or its place in the queue, as after a failed binding.
func (i *Indices) Release(pod any) (handovers []Action, err error) {
	return decode[[]Action](i.send(func(h cHandle, in *input) cResult {
		return C.gpualloc_indices_release(h, in.object(pod))
	}))
}

// Holdings returns every lock that is held, sorted by owner.
func (i *Indices) Holdings() ([]IndexLock, error) { return i.lockHoldings() }

// Waiters returns who waits for a lock, the longest waiter first.
func (i *Indices) Waiters(node string, index int) ([]Owner, error) { return i.waiters(node, index) }

// GPUOptions configure a [GPUAllocator].
type GPUOptions struct {
	Domain            string           `json:"domain,omitzero"`               // The default is "tensor-fusion.ai".
	MaxWorkersPerNode *int             `json:"max_workers_per_node,omitzero"` // The default is 256, and 0 is no cap.
	Reservation       time.Duration    `json:"reservation,omitzero"`          // The default is 30 minutes.
	LegacyStatus      bool             `json:"legacy_status,omitzero"`        // Write only what v1.34.4 keeps.
	Now               func() time.Time `json:"-"`                             // It replaces time.Now.
}

// GPUAllocator is TensorFusion's allocator of GPUs. It follows Pods, GPUs, GPUPools, SchedulingConfigTemplates and
// GPUResourceQuotas. The writes that it returns bring each GPU's status in line with the pods.
type GPUAllocator struct{ Follower }

// NewGPUAllocator returns an allocator that is not ready until all five kinds are listed.
func NewGPUAllocator(options *GPUOptions) (*GPUAllocator, error) {
	a := &GPUAllocator{Follower{clock: orZero(options).Now}}
	return opened(a, a.open(func(in *input, made *cHandle) cResult {
		return C.gpualloc_gpus_new(optional(in, options), made)
	}).done())
}

// GPUPlacement is a worker's GPUs.
type GPUPlacement struct {
	Node        string            `json:"node"`
	GPUs        []string          `json:"gpus"`
	Annotations map[string]string `json:"annotations"` // To write on the pod, at best with its Binding.
}

// Place reserves a worker's GPUs on one of the nodes, or on any if that is nil. Asking again gives the same GPUs.
func (a *GPUAllocator) Place(pod any, nodes []string) (*GPUPlacement, error) {
	return decode[*GPUPlacement](a.send(func(h cHandle, in *input) cResult {
		return C.gpualloc_gpus_place(h, in.object(pod), in.plain(PlaceOptions{Nodes: nodes}), a.clock.now())
	}))
}

// Explain says how the worker would fare on each of the nodes, quota apart. It reserves nothing.
func (a *GPUAllocator) Explain(pod any, nodes []string) (map[string]NodeVerdict, error) {
	return decode[map[string]NodeVerdict](a.send(func(h cHandle, in *input) cResult {
		return C.gpualloc_gpus_explain(h, in.object(pod), in.plain(PlaceOptions{Nodes: nodes}))
	}))
}

// Cancel frees a worker's reservation, and reports whether it had one.
func (a *GPUAllocator) Cancel(pod any) (bool, error) {
	return a.send(func(h cHandle, in *input) cResult { return C.gpualloc_gpus_cancel(h, in.object(pod)) }).flag()
}
