package gpualloc

// #include <gpualloc.h>
import "C"

import (
	"encoding/json"
	"time"
)

// SelectsDevice reports whether a CEL expression selects an entry of the devices of a driver's ResourceSlice.
func SelectsDevice(expression, driver string, device any) (bool, error) {
	return run(func(in *input) cResult {
		return C.gpualloc_dra_matches(text(expression), text(driver), in.object(device))
	}).flag()
}

// DRAOptions configure a [DRAAllocator].
type DRAOptions struct {
	// FirstFit picks what Kubernetes would, and not the smallest device or the least harmful partition.
	FirstFit    bool             `json:"first_fit,omitzero"`
	Budget      int64            `json:"budget,omitzero"`      // The most steps of a search on one node: 5,000,000.
	Reservation time.Duration    `json:"reservation,omitzero"` // The default is two minutes.
	Now         func() time.Time `json:"-"`                    // It replaces time.Now.
}

// DRAAllocator gives devices to ResourceClaims by Kubernetes' rules. It follows Nodes, DeviceClasses, ResourceSlices,
// DeviceTaintRules and ResourceClaims. Its calls take a slice of all the claims of one pod.
type DRAAllocator struct{ Follower }

// NewDRAAllocator returns an allocator that is not ready until its first Sync.
func NewDRAAllocator(options *DRAOptions) (*DRAAllocator, error) {
	a := &DRAAllocator{Follower{clock: orZero(options).Now}}
	return opened(a, a.open(func(in *input, made *cHandle) cResult {
		return C.gpualloc_dra_new(optional(in, options), made)
	}).done())
}

// ClaimResult is what becomes of a pod's claims on one node.
type ClaimResult string

// The results for claims.
const (
	ClaimsAllocated   ClaimResult = "allocated"    // There are devices for all of them.
	ClaimsUnfit       ClaimResult = "unfit"        // There are not.
	ClaimsInvalidPool ClaimResult = "invalid-pool" // There are not, and the node sees a pool that contradicts itself.
	ClaimsError       ClaimResult = "error"        // Kubernetes would end the pod's whole attempt.
	ClaimsUndecided   ClaimResult = "undecided"    // The search gave up, or met something that is not supported.
)

// ClaimOutcome is a result, and how good it is.
type ClaimOutcome struct {
	Result ClaimResult `json:"result"`
	Score  float64     `json:"score"` // Higher is better.
}

// Rejection is the devices of a node that one check keeps from a request.
type Rejection struct {
	Check   string   `json:"check"`
	Subject string   `json:"subject"` // Which class, selector, capacity, counters, taint or attribute.
	Devices int      `json:"devices"`
	Holders []string `json:"holders"`
	Message string   `json:"message"`
}

// RequestReasons is what a node has for one request, taken alone.
type RequestReasons struct {
	Wanted     int         `json:"wanted"`
	Available  int         `json:"available"`
	Rejections []Rejection `json:"rejections"`
	Message    string      `json:"message"`
}

// ClaimVerdict is what a pod's claims would get on one node, or why nothing.
type ClaimVerdict struct {
	ClaimOutcome
	Cause       string                    `json:"cause"` // Empty if allocated, or a word such as "in-use".
	Message     string                    `json:"message"`
	Allocations []json.RawMessage         `json:"allocations"` // A status.allocation for each claim.
	Reasons     map[string]RequestReasons `json:"reasons"`     // By "claim/request".
}

// ClaimReservation is a verdict whose devices are reserved.
type ClaimReservation struct {
	ClaimVerdict
	Node    string   `json:"node"`
	Actions []Action `json:"actions"` // Make them in order, and stop at the first that fails.
}

// Explain says what the claims would get on a node. It changes nothing.
func (a *DRAAllocator) Explain(claims any, node string) (*ClaimVerdict, error) {
	return decode[*ClaimVerdict](a.send(func(h cHandle, in *input) cResult {
		return C.gpualloc_dra_explain(h, in.object(claims), text(node))
	}))
}

// Survey returns the outcome of Explain for every node, by name.
func (a *DRAAllocator) Survey(claims any) (map[string]ClaimOutcome, error) {
	return decode[map[string]ClaimOutcome](a.send(func(h cHandle, in *input) cResult {
		return C.gpualloc_dra_survey(h, in.object(claims))
	}))
}

// Allocate reserves devices for all the claims or none. The writes put the pod, unless it is zero, into reservedFor.
// Make them only if no other allocator, such as kube-scheduler, hands out the same pools. It is refused with
// [ErrNoFit], [ErrNotHeld], [ErrNotReady] or [ErrNotLeader].
func (a *DRAAllocator) Allocate(claims any, node string, pod Owner) (*ClaimReservation, error) {
	return decode[*ClaimReservation](a.send(func(h cHandle, in *input) cResult {
		return C.gpualloc_dra_allocate(h, in.object(claims), text(node), pod.lend(), a.clock.now())
	}))
}

// Cancel ends a claim's reservation, and reports whether it had one.
func (a *DRAAllocator) Cancel(claim Owner) (bool, error) {
	return a.call(func(h cHandle) cResult { return C.gpualloc_dra_cancel(h, claim.lend()) }).flag()
}
