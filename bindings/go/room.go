package gpualloc

// #include <gpualloc.h>
import "C"

import (
	"encoding/json"
	"time"
)

// Movable says which pods a plan may move, beside those that are always safe to.
type Movable struct {
	LocalData  bool `json:"local_data,omitzero"`  // Those with an emptyDir on disk or a hostPath.
	SystemPods bool `json:"system_pods,omitzero"` // Those of kube-system that no PodDisruptionBudget covers.
}

// Goal is what a consolidation frees.
type Goal string

// The goals of a consolidation.
const (
	FreeNodes   Goal = "nodes"   // Empty the most nodes.
	FreeDevices Goal = "devices" // Make the most shared devices idle.
)

// RoomStep is one step of a [RoomPlan].
type RoomStep struct {
	Verb    string   `json:"verb"` // "evict", "move", "place", "uncordon" or "untaint".
	Pod     string   `json:"pod"`  // "namespace/name".
	UID     string   `json:"uid"`
	Node    string   `json:"node"`    // Where the pod goes. For an eviction, where it is.
	Devices []string `json:"devices"` // The shared devices that it gets there.
	Source  string   `json:"source"`  // For a move, the node that it leaves.
	Taint   string   `json:"taint"`   // For "untaint": "key:effect".
}

// Staying is some pods that a plan leaves as they are, for one reason.
type Staying struct {
	Note
	Pods []string `json:"pods"`
}

// RoomPlan is steps that make room, in an order in which each can be taken. Planning applies kube-scheduler's checks,
// and changes nothing.
type RoomPlan struct {
	Complete   bool            `json:"complete"` // It does all that was asked.
	GaveUp     bool            `json:"gave_up"`  // The search ran out of steps, so a better plan may exist.
	Message    string          `json:"message"`
	Steps      []RoomStep      `json:"steps"`
	Staying    []Staying       `json:"staying"`    // The pods in the way that cannot go.
	Awaited    []string        `json:"awaited"`    // Terminating pods that must be gone first.
	Freed      []string        `json:"freed"`      // The nodes that it empties, or the devices that it makes idle.
	Violations int             `json:"violations"` // The evictions that a PodDisruptionBudget does not allow.
	Unchecked  []Note          `json:"unchecked"`
	Notes      []Note          `json:"notes"`
	Pod        json.RawMessage `json:"pod"` // The pod that it places, for [Cluster.Hold].
}

// PlanPreemption finds the cheapest set of lower-priority pods of one node whose eviction lets the pod fit there.
func (c *Cluster) PlanPreemption(pod any, question *Question) (*RoomPlan, error) {
	return decode[*RoomPlan](c.send(func(h cHandle, in *input) cResult {
		return C.gpualloc_cluster_plan_preemption(h, in.object(pod), optional(in, question))
	}))
}

// PlanMoves finds the fewest moves, and at most budget, after which the pod fits.
func (c *Cluster) PlanMoves(pod any, budget int, movable *Movable, question *Question) (*RoomPlan, error) {
	return decode[*RoomPlan](c.send(func(h cHandle, in *input) cResult {
		return C.gpualloc_cluster_plan_moves(h, in.object(pod), C.int64_t(budget), optional(in, movable), optional(in, question))
	}))
}

// PlanFix finds the first of these that lets the pod fit: lifting a cordon or taints, moves, and evictions.
func (c *Cluster) PlanFix(pod any, budget int, movable *Movable, question *Question) (*RoomPlan, error) {
	return decode[*RoomPlan](c.send(func(h cHandle, in *input) cResult {
		return C.gpualloc_cluster_plan_fix(h, in.object(pod), C.int64_t(budget), optional(in, movable), optional(in, question))
	}))
}

// PlanDrain finds moves that leave the fewest pods on the nodes. Up to budget pods of other nodes may make way.
func (c *Cluster) PlanDrain(nodes []string, budget int, movable *Movable) (*RoomPlan, error) {
	return decode[*RoomPlan](c.send(func(h cHandle, in *input) cResult {
		return C.gpualloc_cluster_plan_drain(h, list(in, nodes), C.int64_t(budget), optional(in, movable))
	}))
}

// PlanConsolidation finds up to budget moves that free the most.
func (c *Cluster) PlanConsolidation(goal Goal, budget int, movable *Movable) (*RoomPlan, error) {
	return decode[*RoomPlan](c.send(func(h cHandle, in *input) cResult {
		return C.gpualloc_cluster_plan_consolidation(h, text(string(goal)), C.int64_t(budget), optional(in, movable))
	}))
}

// Hold keeps a plan's room for span, for the pods that it is meant for, and returns the evictions that are due. Later
// ones come from Apply, Sync and Expire. It is refused with [ErrNoFit] if the plan no longer holds, and with
// [ErrTaken] if another plan disturbs one of its pods.
func (c *Cluster) Hold(plan *RoomPlan, span time.Duration) ([]Action, error) {
	return decode[[]Action](c.send(func(h cHandle, in *input) cResult {
		return C.gpualloc_cluster_hold(h, in.plain(plan), C.int64_t(span), c.clock.now())
	}))
}

// Release gives up a plan, and reports whether it was held.
func (c *Cluster) Release(plan *RoomPlan) (bool, error) {
	return c.send(func(h cHandle, in *input) cResult { return C.gpualloc_cluster_release(h, in.plain(plan)) }).flag()
}

// Sizing is how many more nodes of one kind the waiting pods need.
type Sizing struct {
	Nodes     int       `json:"nodes"`
	Binds     string    `json:"binds"` // What the new nodes run out of first.
	Message   string    `json:"message"`
	FitNow    int       `json:"fit_now"`  // The waiting pods that fit the nodes that there are.
	FitNew    int       `json:"fit_new"`  // Those that go to the new nodes.
	Unhelped  []Staying `json:"unhelped"` // Those that no such node would take.
	Unchecked []Note    `json:"unchecked"`
}

// Size counts how many more nodes like that one the waiting pods of a namespace need, or all if it is empty.
func (c *Cluster) Size(like, namespace string) (*Sizing, error) {
	return decode[*Sizing](c.call(func(h cHandle) cResult {
		return C.gpualloc_cluster_size(h, text(like), text(namespace))
	}))
}

// Scenario is a cluster as it would be with some pods gone, some nodes closed and some pods added. It changes nothing
// in the cluster. Once the cluster's nodes or pods have changed, every call returns an [*InputError]. Its calls take
// the candidate nodes, where nil is every node.
type Scenario struct{ handle }

// NewScenario returns a scenario with no changes yet. It keeps the cluster's memory until it is closed.
func NewScenario(cluster *Cluster) (*Scenario, error) { return scenarioOf(&cluster.handle) }

// Clone returns a copy to branch from.
func (s *Scenario) Clone() (*Scenario, error) { return scenarioOf(&s.handle) }

func scenarioOf(base *handle) (*Scenario, error) {
	if !base.acquire() {
		return nil, ErrClosed
	}
	defer base.release()
	s := &Scenario{}
	return opened(s, s.open(func(_ *input, made *cHandle) cResult {
		return C.gpualloc_scenario_new(base.pointer, made)
	}).done())
}

// Remove frees what a pod holds.
func (s *Scenario) Remove(pod Owner) error {
	return s.call(func(h cHandle) cResult { return C.gpualloc_scenario_remove(h, pod.lend()) }).done()
}

// CloseNode makes a node take no more pods. It keeps those that it has.
func (s *Scenario) CloseNode(node string) error {
	return s.call(func(h cHandle) cResult { return C.gpualloc_scenario_close(h, text(node)) }).done()
}

// Place puts a pod on the best node. The placement has no annotations. It is refused with [ErrNoFit].
func (s *Scenario) Place(pod any, nodes []string) (*Placement, error) {
	return decode[*Placement](s.send(func(h cHandle, in *input) cResult {
		return C.gpualloc_scenario_place(h, in.object(pod), in.plain(PlaceOptions{Nodes: nodes}))
	}))
}

// Explain is [Cluster.Explain] in the scenario.
func (s *Scenario) Explain(pod any, nodes []string) (*Report, error) {
	return decode[*Report](s.send(func(h cHandle, in *input) cResult {
		return C.gpualloc_scenario_explain(h, in.object(pod), in.plain(PlaceOptions{Nodes: nodes}))
	}))
}

// Capacity is [Cluster.Capacity] in the scenario.
func (s *Scenario) Capacity(pod any, nodes []string) (*Capacity, error) {
	return decode[*Capacity](s.send(func(h cHandle, in *input) cResult {
		return C.gpualloc_scenario_capacity(h, in.object(pod), in.plain(PlaceOptions{Nodes: nodes}))
	}))
}
