package gpualloc

// #include <gpualloc.h>
import "C"

import (
	"encoding/json"
	"slices"
	"unsafe"
)

// ExtenderOptions configure an [Extender].
type ExtenderOptions struct {
	// WinnerOnly makes Filter pass only the node that it reserves, as HAMi does.
	WinnerOnly bool `json:"winner_only,omitzero"`
	// Fence makes a binding's Lock name the pod on the node even if its vendors' lock does not.
	Fence bool `json:"fence,omitzero"`
}

// Extender is a scheduler extender without the HTTP: the body of each of kube-scheduler's requests goes in, and that of
// the response comes out. A problem with a request is reported in the response, and is no error.
type Extender struct {
	handle
	clock   clock
	managed []string
}

// NewExtender returns an extender of the cluster, whose memory it keeps until it is closed.
func NewExtender(cluster *Cluster, options *ExtenderOptions) (*Extender, error) {
	if !cluster.acquire() {
		return nil, ErrClosed
	}
	defer cluster.release()
	e := &Extender{clock: cluster.clock}
	var err error
	e.managed, err = decode[[]string](e.open(func(in *input, made *cHandle) cResult {
		return C.gpualloc_extender_new(cluster.pointer, optional(in, options), made)
	}))
	return opened(e, err)
}

// ManagedResources returns what to list in kube-scheduler's managedResources, each with ignoredByScheduler.
func (e *Extender) ManagedResources() []string { return slices.Clone(e.managed) }

// FilterAnswer is what [Extender.Filter] made of a pod.
type FilterAnswer struct {
	Response  json.RawMessage `json:"response"`
	Events    []Action        `json:"events"`     // Those that HAMi would record on the pod.
	LacksRoom bool            `json:"lacks_room"` // No node fits, and an eviction might help: see [Cluster.PlanPreemption].
}

// Filter passes every node that fits, and reserves the best.
func (e *Extender) Filter(request any) (*FilterAnswer, error) {
	var news *C.char
	response, err := e.send(func(h cHandle, in *input) cResult {
		return C.gpualloc_extender_filter(h, in.object(request), e.clock.now(), &news)
	}).text()
	r := result{err: err}
	if news != nil {
		r.json = unsafe.Slice((*byte)(unsafe.Pointer(news)), C.strlen(news))
	}
	answer, err := decode[FilterAnswer](r)
	answer.Response = response
	return opened(&answer, err)
}

// Prioritize gives 10 to the node that Filter reserved, and less to the others.
func (e *Extender) Prioritize(request any) (response json.RawMessage, err error) {
	return e.send(func(h cHandle, in *input) cResult { return C.gpualloc_extender_prioritize(h, in.object(request)) }).text()
}

// Preempt keeps the nodes where the pod's devices would fit once the scheduler's victims are gone.
func (e *Extender) Preempt(request any) (response json.RawMessage, err error) {
	return e.send(func(h cHandle, in *input) cResult { return C.gpualloc_extender_preempt(h, in.object(request)) }).text()
}

// BindAnswer says what to do with one request to bind.
type BindAnswer struct {
	// Writes are to be made before Response is sent. If one fails, send {"Error": why} instead. Nil after a failure.
	Writes   *Binding        `json:"writes"`
	Response json.RawMessage `json:"response"`
	Retry    bool            `json:"retry"`  // The node is locked and the pod is in a group: call again before giving up.
	Reason   Reason          `json:"reason"` // Why [Cluster.Bind] refused, if it did.
}

// Bind answers a request to bind a pod that Filter has seen.
func (e *Extender) Bind(request any) (*BindAnswer, error) {
	return decode[*BindAnswer](e.send(func(h cHandle, in *input) cResult {
		return C.gpualloc_extender_bind(h, in.object(request), e.clock.now())
	}))
}

// Abandon is for a Binding that is known to have failed. It cancels the reservation, and returns the write that
// releases the lock on the Node, or nil.
func (e *Extender) Abandon(request, node any) (*Action, error) {
	return decode[*Action](e.send(func(h cHandle, in *input) cResult {
		return C.gpualloc_extender_abandon(h, in.object(request), in.object(node))
	}))
}
