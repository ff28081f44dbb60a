package gpualloc

// #include <gpualloc.h>
import "C"

import (
	"encoding/json"
	"slices"
	"time"
)

// ClusterOptions configure a [Cluster].
type ClusterOptions struct {
	// Config is HAMi's device configuration, as JSON text or a value that marshals to it. It is laid over the defaults.
	Config any `json:"-"`
	// WarnOfUnknownKeys makes a key of Config that is not known one of [Cluster.Warnings], and no error.
	WarnOfUnknownKeys bool `json:"warn_of_unknown_keys,omitzero"`
	// Strategy is "hami", the default, "best-fit", "fgd" or "adaptive".
	Strategy string `json:"strategy,omitzero"`
	// Now replaces time.Now.
	Now func() time.Time `json:"-"`
}

// Cluster admits, explains and places pods, in HAMi's formats. It follows Nodes, Pods and ResourceQuotas, and if it is
// given them, the objects of DRA and the others that kube-scheduler goes by.
type Cluster struct {
	Follower
	warnings []Finding
}

// NewCluster returns a cluster that is not ready until its first Sync.
func NewCluster(options *ClusterOptions) (*Cluster, error) {
	given := orZero(options)
	c := &Cluster{Follower: Follower{clock: given.Now}}
	var err error
	c.warnings, err = decode[[]Finding](c.open(func(in *input, made *cHandle) cResult {
		return C.gpualloc_cluster_new(in.object(given.Config), in.plain(given), made)
	}))
	return opened(c, err)
}

// Warnings returns the keys of the configuration that were not read.
func (c *Cluster) Warnings() []Finding { return slices.Clone(c.warnings) }

// Admit fills in what the vendors' plugins expect, names the scheduler, and denies a request that is invalid or over
// quota. It holds nothing.
func (c *Cluster) Admit(pod any, options *AdmitOptions) (*Admission, error) {
	return c.admit(pod, options)
}

// PlaceOptions are those of [Cluster.Place] and [Cluster.PlaceGroup].
type PlaceOptions struct {
	Nodes           []string `json:"nodes,omitzero"`            // The candidates. Nil is every node.
	SchedulerChecks bool     `json:"scheduler_checks,omitzero"` // Also apply kube-scheduler's filters.
}

// Grant is one container's share of one device.
type Grant struct {
	Vendor     string `json:"vendor"`
	Device     string `json:"device"`
	Container  int    `json:"container"` // Its position, with the init containers first.
	Memory     int64  `json:"memory"`
	MemoryUnit string `json:"memory_unit"` // Empty for MiB, or "%".
	Cores      int64  `json:"cores"`
}

// Placement is a node and devices that are reserved for a pod, and what to write on it so that they stay its own.
type Placement struct {
	Node        string            `json:"node"`
	Grants      []Grant           `json:"grants"`
	Annotations map[string]string `json:"annotations"`
	Obsolete    []string          `json:"obsolete"` // Annotations of an earlier placement that must go.
	Labels      map[string]string `json:"labels"`
	MergePatch  json.RawMessage   `json:"merge_patch"` // Those three as a JSON merge patch of the pod.
}

// Place reserves the best node and devices. A pod that is placed again first gives up what it held. It is refused with
// [ErrNoFit], [ErrAlreadyBound], [ErrNotHeld], [ErrNotReady] or [ErrNotLeader].
func (c *Cluster) Place(pod any, options *PlaceOptions) (*Placement, error) {
	return decode[*Placement](c.send(func(h cHandle, in *input) cResult {
		return C.gpualloc_cluster_place(h, in.object(pod), optional(in, options), c.clock.now())
	}))
}

// PlaceGroup places a slice of pods, all or none, in one call. The placements are in the order of the pods.
func (c *Cluster) PlaceGroup(pods any, options *PlaceOptions) ([]Placement, error) {
	return decode[[]Placement](c.send(func(h cHandle, in *input) cResult {
		return C.gpualloc_cluster_place_group(h, in.object(pods), optional(in, options), c.clock.now())
	}))
}

// Cancel gives up a pod's reservation, as after a write that is known to have failed, and reports whether it had one.
func (c *Cluster) Cancel(pod Owner) (bool, error) {
	return c.call(func(h cHandle) cResult { return C.gpualloc_cluster_cancel(h, pod.lend()) }).flag()
}

// BindOptions are those of [Cluster.Bind].
type BindOptions struct {
	SchedulerChecks bool `json:"scheduler_checks,omitzero"` // Also apply kube-scheduler's filters.
}

// Binding is the writes that bind a pod, in the order to make them.
type Binding struct {
	Placement Placement `json:"placement"`
	// Lock takes the node's lock, unless it is nil. After a conflict, apply the node as it now is, and bind again.
	Lock *Action `json:"lock"`
	// Bind sets the pod's node and annotations in one write. If it fails, read the pod, since an earlier try may have
	// won; if not, call [Cluster.Unlock] and [Cluster.Cancel].
	Bind Action `json:"bind"`
	// Label may be nil, and nothing depends on it.
	Label *Action `json:"label"`
}

// Bind returns the writes that bind the pod to the node. It keeps a reservation there, and otherwise makes one. It is
// refused as Place is, and with [ErrTaken] while another pod holds the node's lock.
func (c *Cluster) Bind(pod any, node string, options *BindOptions) (*Binding, error) {
	return decode[*Binding](c.send(func(h cHandle, in *input) cResult {
		return C.gpualloc_cluster_bind(h, in.object(pod), text(node), optional(in, options), c.clock.now())
	}))
}

// Unlock returns the write that releases the pod's lock after a failed bind, or nil if the Node shows none.
func (c *Cluster) Unlock(pod, node any) (*Action, error) {
	return decode[*Action](c.send(func(h cHandle, in *input) cResult {
		return C.gpualloc_cluster_unlock(h, in.object(pod), in.object(node))
	}))
}

// Fit matches a pod's requests with the devices of one Node, beside the pods that are there, and keeps nothing.
// The pods, and the configuration, which is that of [ClusterOptions], may be nil.
func Fit(pod, node, pods, config any) (*NodeReport, error) {
	if pods == nil {
		pods = "[]"
	}
	return decode[*NodeReport](run(func(in *input) cResult {
		return C.gpualloc_fit(in.object(pod), in.object(node), in.listing(pods), in.object(config), clock(nil).now())
	}))
}
