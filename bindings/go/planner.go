package gpualloc

// #include <gpualloc.h>
import "C"

import (
	"encoding/json"
	"time"
)

// Snapshot is the objects that planners observe: those of the controller's own cluster, whose name is "", and of any
// others. It tells "there are none" from "nobody looked", so a missing listing never reads as a deleted object.
type Snapshot struct{ recorder }

// NewSnapshot returns a snapshot in which nothing is listed.
func NewSnapshot() (*Snapshot, error) {
	s := &Snapshot{}
	return opened(s, s.open(func(_ *input, made *cHandle) cResult { return C.gpualloc_snapshot_new(made) }).done())
}

// Sync takes a complete listing of some kinds in one cluster. Nil kinds have the default of [SyncOptions].
func (s *Snapshot) Sync(cluster string, objects any, kinds []string) error {
	return s.send(func(h cHandle, in *input) cResult {
		return C.gpualloc_snapshot_sync(h, in.listing(objects), in.plain(kinds), text(cluster))
	}).done()
}

// Apply follows one watch event. One of a kind that was never listed is dropped.
func (s *Snapshot) Apply(cluster string, event Event) error {
	return s.send(func(h cHandle, in *input) cResult {
		return C.gpualloc_snapshot_apply(h, in.event(event), text(cluster))
	}).done()
}

// MarkUnreachable records that a cluster could not be read or written. Nothing is listed there until its next Sync.
func (s *Snapshot) MarkUnreachable(cluster, why string) error {
	return s.call(func(h cHandle) cResult {
		return C.gpualloc_snapshot_mark_unreachable(h, text(cluster), text(why))
	}).done()
}

// Forget drops a cluster that no longer exists.
func (s *Snapshot) Forget(cluster string) error {
	return s.call(func(h cHandle) cResult { return C.gpualloc_snapshot_forget(h, text(cluster)) }).done()
}

// PlannerNames returns the names of each operator's planners, for [NewPlanner].
func PlannerNames() (tensorFusion, dpf []string, err error) {
	names, err := decode[map[string][]string](resultOf(C.gpualloc_planner_names()))
	return names["tensor_fusion"], names["dpf"], err
}

// PlannerOptions configure a [Planner].
type PlannerOptions struct {
	Domain  string           `json:"domain,omitzero"`  // TensorFusion's. The default is "tensor-fusion.ai".
	Options map[string]any   `json:"options,omitzero"` // The planner's own.
	Now     func() time.Time `json:"-"`                // It replaces time.Now.
}

// Watch is a kind of object that a planner reads, so that the controller must list and watch it.
type Watch struct {
	APIVersion string `json:"api_version"`
	Kind       string `json:"kind"`
	Remote     bool   `json:"remote"` // In each cluster that the controller manages, and not in its own.
}

// PlannerInfo describes a planner.
type PlannerInfo struct {
	Name    string          `json:"name"`    // That of the operator's reconciler.
	Kind    string          `json:"kind"`    // The kind that it plans.
	Watches []Watch         `json:"watches"` // Every kind that it reads, its own first.
	Options json.RawMessage `json:"options"` // Every option, with its value.
}

// Planner is a reconciler of TensorFusion or DPF, as a function from the objects observed and the time to a [Plan].
type Planner struct {
	handle
	PlannerInfo
	clock clock
}

// NewPlanner returns the planner of that name.
func NewPlanner(name string, options *PlannerOptions) (*Planner, error) {
	p := &Planner{clock: orZero(options).Now}
	var err error
	p.PlannerInfo, err = decode[PlannerInfo](p.open(func(in *input, made *cHandle) cResult {
		return C.gpualloc_planner_new(text(name), optional(in, options), made)
	}))
	return opened(p, err)
}

// Plan is what one pass of a reconciler would do. Carry out the actions in order; if one fails, stop, and plan again.
type Plan struct {
	Actions      []Action       `json:"actions"`
	RequeueAfter *time.Duration `json:"requeue_after"` // Nil: plan again only on an event.
	Error        string         `json:"error"`         // The pass failed. Carry out its actions, and retry with back-off.
	Findings     []Finding      `json:"findings"`
	Settled      bool           `json:"settled"` // Only a delay, events, host work or a retry count remain.
}

// Plan returns the next pass for the object. A malformed or missing input is the plan's Error. Pass the object's last
// plan as previous once all of its actions have succeeded and are observed, and a write that did not stay is reported.
func (p *Planner) Plan(object any, observed *Snapshot, previous *Plan) (*Plan, error) {
	if !observed.acquire() {
		return nil, ErrClosed
	}
	defer observed.release()
	return decode[*Plan](p.send(func(h cHandle, in *input) cResult {
		return C.gpualloc_planner_plan(h, observed.pointer, in.object(object), optional(in, previous), p.clock.now())
	}))
}

// ObjectName names an object. It converts to a types.NamespacedName.
type ObjectName struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// Affected returns the objects to plan again after a watch event in a cluster.
func (p *Planner) Affected(cluster string, event Event, observed *Snapshot) ([]ObjectName, error) {
	if !observed.acquire() {
		return nil, ErrClosed
	}
	defer observed.release()
	return decode[[]ObjectName](p.send(func(h cHandle, in *input) cResult {
		return C.gpualloc_planner_affected(h, observed.pointer, in.event(event), text(cluster))
	}))
}
