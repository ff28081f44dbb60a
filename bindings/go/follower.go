package gpualloc

// #include <gpualloc.h>
import "C"

import (
	"encoding/json"
	"time"
	"unsafe"
)

// Verb is what an [Action] does.
type Verb string

// The verbs of actions.
const (
	VerbApply       Verb = "apply"        // A forced server-side apply of the body.
	VerbCreate      Verb = "create"       // A Binding or an Eviction is created on its pod's subresource.
	VerbPatch       Verb = "patch"        // The body is a JSON merge patch.
	VerbPatchStatus Verb = "patch-status" // The same, on the status subresource.
	VerbDelete      Verb = "delete"       // Delete the object.
	VerbEvent       Verb = "event"        // Record an Event about the object.
	VerbHost        Verb = "host"         // Work that only the controller can do.
)

// Action is one write for the controller to make.
type Action struct {
	Verb         Verb            `json:"verb"`
	APIVersion   string          `json:"api_version"`
	Kind         string          `json:"kind"`
	Namespace    string          `json:"namespace"`
	Name         string          `json:"name"`
	Body         json.RawMessage `json:"body"`    // Ready to send, with the precondition in it.
	Reason       string          `json:"reason"`  // Why, for a person.
	Cluster      string          `json:"cluster"` // Empty for the one that the controller runs in.
	Precondition Precondition    `json:"precondition"`
	FieldManager string          `json:"field_manager"` // For VerbApply.
	Work         string          `json:"work"`          // For VerbHost: what to do. Body has the arguments.
	CountsRetry  bool            `json:"counts_retry"`  // It only counts or makes a retry, so it is always due.
}

// Precondition is what must still be true of the stored object for a write to be right. An empty part asks nothing.
type Precondition struct {
	UID             string `json:"uid"`
	ResourceVersion string `json:"resource_version"`
}

// EventType is the type of a watch event. A watch.EventType converts to it.
type EventType string

// The types of events that an informer reports. BOOKMARK and ERROR are understood too.
const (
	Added    EventType = "ADDED"
	Modified EventType = "MODIFIED"
	Deleted  EventType = "DELETED"
)

// Event is a watch event. A line of the API server's watch unmarshals into it.
type Event struct {
	Type   EventType `json:"type"`
	Object any       `json:"object"` // It may be an informer's DeletedFinalStateUnknown.
}

// SyncOptions say what a listing covers.
type SyncOptions struct {
	// Kinds are those that it holds in full, such as "Pod". By default a typed list such as a PodList, or a typed
	// slice such as []*corev1.Pod, covers its own kind, and anything else covers all kinds.
	Kinds []string `json:"kinds,omitzero"`
	// ListedAt is a time from before the list request was sent. Whatever was seen since then is kept.
	ListedAt time.Time `json:"-"`
}

// Follower is a cache of Kubernetes objects, built by listings and kept up by watch events, however late, repeated or
// lost those are. [Cluster], [DRAAllocator], [HostPorts], [Indices] and [GPUAllocator] embed it. What they hand out is
// a reservation until a stored object shows it. Sync, Apply and Expire return the writes that are now due.
type Follower struct {
	recorder
	clock clock
}

// Sync replaces what is known with a complete listing: an object, a list, or a slice of objects, lists or pages.
// Reservations are kept. An unreadable object becomes a finding, and a listing that is not whole an error.
func (f *Follower) Sync(objects any, options *SyncOptions) ([]Action, error) {
	whole := struct {
		SyncOptions
		At *int64 `json:"listed_at"`
	}{SyncOptions: orZero(options)}
	if !whole.ListedAt.IsZero() {
		at := int64(nanoseconds(whole.ListedAt))
		whole.At = &at
	}
	return decode[[]Action](f.send(func(h cHandle, in *input) cResult {
		return C.gpualloc_sync(h, in.listing(objects), in.plain(whole), f.clock.now())
	}))
}

// Apply follows one watch event. One of a kind that is not followed is ignored.
func (f *Follower) Apply(event Event) ([]Action, error) {
	return decode[[]Action](f.send(func(h cHandle, in *input) cResult {
		return C.gpualloc_apply(h, in.event(event), f.clock.now())
	}))
}

// Expire ends overdue reservations. Call it every few seconds.
func (f *Follower) Expire() ([]Action, error) {
	return decode[[]Action](f.call(func(h cHandle) cResult { return C.gpualloc_expire(h, f.clock.now()) }))
}

// Ready reports whether this replica is open, leads, and has the listings that it needs. Nothing is handed out before.
func (f *Follower) Ready() bool {
	ready, _ := f.call(func(h cHandle) cResult { return C.gpualloc_ready(h) }).flag()
	return ready
}

// SetLeader says whether this replica leads, as it does until told otherwise. One that is elected is not ready until
// its next Sync.
func (f *Follower) SetLeader(leader bool) error {
	return f.call(func(h cHandle) cResult { return C.gpualloc_set_leader(h, C.bool(leader)) }).done()
}

// AdmitOptions are what an admission is asked about, beside the pod.
type AdmitOptions struct {
	DryRun    bool   `json:"dry_run,omitzero"`   // Answer as usual, but hold nothing.
	Operation string `json:"operation,omitzero"` // The default is CREATE; any other passes unchanged.
}

// Admission is the verdict on a pod. A denial is an answer, and no error.
type Admission struct {
	Allowed    bool            `json:"allowed"`
	Message    string          `json:"message"`     // Why it was denied.
	Reason     Reason          `json:"reason"`      // Set if it was denied for now rather than for good.
	Pod        json.RawMessage `json:"pod"`         // As it should be stored.
	Patch      json.RawMessage `json:"patch"`       // From the pod that was given to Pod, as a JSON Patch.
	MergePatch json.RawMessage `json:"merge_patch"` // The same as a JSON merge patch.
}

// Admitter is a step of a mutating webhook: a [*Cluster], [*HostPorts] or [*Indices].
type Admitter interface {
	// Admit gives the verdict on a pod.
	Admit(pod any, options *AdmitOptions) (*Admission, error)
	follower() *Follower
}

func (f *Follower) follower() *Follower { return f }

func (f *Follower) admit(pod any, options *AdmitOptions) (*Admission, error) {
	return decode[*Admission](f.send(func(h cHandle, in *input) cResult {
		return C.gpualloc_admit(h, in.object(pod), optional(in, options), f.clock.now())
	}))
}

// Review passes the pod of an AdmissionReview through the chain, up to the first denial, and returns the
// AdmissionReview to send back. It goes by the first step's clock.
func Review(request any, chain ...Admitter) (json.RawMessage, error) {
	var at clock
	handles := make([]cHandle, len(chain))
	for number, step := range chain {
		f := step.follower()
		if !f.acquire() {
			return nil, ErrClosed
		}
		defer f.release()
		handles[number] = f.pointer
		if number == 0 {
			at = f.clock
		}
	}
	return run(func(in *input) cResult {
		return C.gpualloc_review(unsafe.SliceData(handles), C.size_t(len(handles)), in.object(request), at.now())
	}).text()
}
