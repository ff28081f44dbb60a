package gpualloc

import "errors"

var (
	// ErrRefused matches every [*RefusedError].
	ErrRefused = errors.New("gpualloc: refused")
	// ErrInvalid matches every [*InputError].
	ErrInvalid = errors.New("gpualloc: invalid input")
	// ErrClosed is returned by a call on something that is closed, or that no New function made.
	ErrClosed = errors.New("gpualloc: closed")
	// ErrFailed is wrapped by an error that reports a lack of memory or a fault of the library. Close the receiver.
	ErrFailed = errors.New("gpualloc: failed")
)

// Reason says why a valid call could not be granted. It is an error, for use with [errors.Is].
type Reason string

// The reasons for a refusal.
const (
	ErrExhausted     Reason = "exhausted"      // The range or pool has too little left.
	ErrNoFit         Reason = "no-fit"         // No node has room.
	ErrTaken         Reason = "taken"          // Another owner holds the value, or the node's lock.
	ErrOutOfRange    Reason = "out-of-range"   // The value is outside the allocator's range.
	ErrNotOwner      Reason = "not-owner"      // The value belongs to someone else.
	ErrNotHeld       Reason = "not-held"       // The reservation has ended, or the object is gone.
	ErrNotReady      Reason = "not-ready"      // No complete listing has been loaded.
	ErrNotLeader     Reason = "not-leader"     // This replica does not lead.
	ErrAlreadyBound  Reason = "already-bound"  // The pod is on a node.
	ErrQuotaRequired Reason = "quota-required" // Several clusters share a pool that has no quota.
	ErrOverlap       Reason = "overlap"        // Two clusters hold the same addresses.
)

// Error returns the reason's word.
func (r Reason) Error() string { return string(r) }

// RefusedError reports a valid call that cannot be granted.
type RefusedError struct {
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
	// Wanted and Free are the amounts behind the refusal, or 0 where there are none.
	Wanted int64 `json:"wanted"`
	Free   int64 `json:"free"`
}

// Error returns one sentence for a person.
func (e *RefusedError) Error() string { return e.Message }

// Unwrap returns the [Reason].
func (e *RefusedError) Unwrap() error { return e.Reason }

// Is reports whether target is [ErrRefused].
func (e *RefusedError) Is(target error) bool { return target == ErrRefused }

// InputError reports bad input.
type InputError struct {
	Object  string `json:"object"` // Such as "pod ml/train-0". It may be empty, as may Field.
	Field   string `json:"field"`
	Message string `json:"message"`
	cause   error
}

// Error returns one sentence that names the object, the field and the value.
func (e *InputError) Error() string { return e.Message }

// Unwrap returns the error of a value that could not be marshalled, and otherwise nil.
func (e *InputError) Unwrap() error { return e.cause }

// Is reports whether target is [ErrInvalid].
func (e *InputError) Is(target error) bool { return target == ErrInvalid }
