package gpualloc

// #include <gpualloc.h>
import "C"

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"
)

type (
	cHandle = *C.gpualloc_handle
	cResult = C.gpualloc_result
	cText   = C.gpualloc_text
)

// Version returns the version of the library that is linked, such as "0.1.0".
func Version() string {
	number := int(C.gpualloc_version())
	return fmt.Sprintf("%d.%d.%d", number/10000, number/100%100, number%100)
}

const (
	closedBit = 1
	oneCall   = 2
)

// handle owns a C handle, which is freed by Close or by the last call that Close finds under way.
type handle struct {
	pointer cHandle
	state   atomic.Int64 // closedBit, plus oneCall for each call under way.
	cleanup runtime.Cleanup
}

// open runs a function whose name ends in _new.
func (h *handle) open(create func(in *input, made *cHandle) cResult) result {
	var made cHandle
	r := run(func(in *input) cResult { return create(in, &made) })
	if made != nil {
		h.pointer = made
		h.cleanup = runtime.AddCleanup(h, freeHandle, made)
	}
	return r
}

func freeHandle(pointer cHandle) { C.gpualloc_free(unsafe.Pointer(pointer)) }

func (h *handle) acquire() bool {
	for h.pointer != nil {
		state := h.state.Load()
		if state&closedBit != 0 {
			break
		}
		if h.state.CompareAndSwap(state, state+oneCall) {
			return true
		}
	}
	return false
}

func (h *handle) release() {
	if h.state.Add(-oneCall) == closedBit {
		h.cleanup.Stop()
		freeHandle(h.pointer)
		runtime.KeepAlive(h)
	}
}

// Close frees the receiver's memory, once the calls under way have returned. It may be repeated, and returns nil.
func (h *handle) Close() error {
	if h.acquire() {
		h.state.Or(closedBit)
		h.release()
	}
	return nil
}

// call runs a function that takes no JSON.
func (h *handle) call(function func(cHandle) cResult) result {
	if !h.acquire() {
		return result{err: ErrClosed}
	}
	raw := function(h.pointer)
	h.release()
	return resultOf(raw)
}

// send runs a function whose JSON arguments come from an input.
func (h *handle) send(function func(cHandle, *input) cResult) result {
	if !h.acquire() {
		return result{err: ErrClosed}
	}
	defer h.release() // A caller's MarshalJSON may panic.
	return run(func(in *input) cResult { return function(h.pointer, in) })
}

func run(function func(*input) cResult) result {
	var in input
	r := resultOf(function(&in))
	if in.err != nil {
		r.err = &InputError{Message: "gpualloc: " + in.err.Error(), cause: in.err}
	}
	return r
}

// result is a call's outcome. Exactly one of its methods, or decode, must be called, to free its text.
type result struct {
	value int64
	json  []byte // In C's memory.
	err   error
}

func resultOf(raw cResult) result {
	r := result{value: int64(raw.number)}
	if raw.json != nil {
		r.json = unsafe.Slice((*byte)(unsafe.Pointer(raw.json)), raw.size)
	}
	if raw.status != C.GPUALLOC_OK {
		return result{err: errorOf(raw.status, r)}
	}
	return r
}

func errorOf(status C.gpualloc_status, r result) error {
	defer r.free()
	var problem error = &InputError{}
	if status == C.GPUALLOC_REFUSED {
		problem = &RefusedError{}
	}
	if json.Unmarshal(r.json, problem) != nil || status == C.GPUALLOC_FAILED {
		return fmt.Errorf("%w: %s", ErrFailed, problem.Error())
	}
	return problem
}

func (r result) free() {
	if r.json != nil {
		C.gpualloc_free(unsafe.Pointer(unsafe.SliceData(r.json)))
	}
}

func (r result) done() error {
	r.free()
	return r.err
}

func (r result) number() (int, error) { return int(r.value), r.done() }

func (r result) flag() (bool, error) { return r.value != 0, r.done() }

func (r result) text() (json.RawMessage, error) {
	defer r.free()
	return bytes.Clone(r.json), r.err
}

func decode[T any](r result) (answer T, err error) {
	defer r.free()
	if r.json == nil {
		return answer, r.err
	}
	if err := json.Unmarshal(r.json, &answer); err != nil {
		return *new(T), fmt.Errorf("%w: %w", ErrFailed, err)
	}
	return answer, nil
}

// opened is the answer of a New function.
func opened[T any](value *T, err error) (*T, error) {
	if err != nil {
		return nil, err
	}
	return value, nil
}

// text lends a string to one call.
func text(s string) cText {
	return cText{data: (*C.char)(unsafe.Pointer(unsafe.StringData(s))), size: C.size_t(len(s))}
}

// input marshals a call's arguments. One that fails becomes text that the library refuses, so nothing changes.
type input struct{ err error }

func (in *input) lend(data []byte, err error) cText {
	if err != nil {
		in.err = err
		return cText{size: 1}
	}
	return text(unsafe.String(unsafe.SliceData(data), len(data)))
}

func (in *input) plain(value any) cText   { return in.lend(json.Marshal(value)) }
func (in *input) object(value any) cText  { return in.lend(marshalObjects(value, false)) }
func (in *input) listing(value any) cText { return in.lend(marshalObjects(value, true)) }
func (in *input) event(event Event) cText { return in.lend(marshalEvent(event)) }

func optional[T any](in *input, options *T) cText {
	if options == nil {
		return cText{}
	}
	return in.plain(options)
}

// list is for a slice that must be an array even when it is nil.
func list[T any](in *input, items []T) cText {
	if items == nil {
		return text("[]")
	}
	return in.plain(items)
}

// nanoseconds stops at the ends of what fits, where UnixNano would wrap around.
func nanoseconds(t time.Time) C.int64_t { return C.int64_t(t.Sub(time.Unix(0, 0))) }

func until(deadline time.Time) C.int64_t {
	if deadline.IsZero() {
		return math.MaxInt64
	}
	return nanoseconds(deadline)
}

// clock is a Now option.
type clock func() time.Time

func (c clock) now() C.int64_t {
	if c == nil {
		return C.int64_t(time.Now().UnixNano())
	}
	return nanoseconds(c())
}

// Owner is the object that holds something.
type Owner struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	UID       string `json:"uid"` // Empty until it is known. It tells an object from an earlier one of its name.
}

// String returns "namespace/name".
func (o Owner) String() string { return o.Namespace + "/" + o.Name }

func (o *Owner) lend() C.gpualloc_owner {
	return C.gpualloc_owner{ns: text(o.Namespace), name: text(o.Name), uid: text(o.UID)}
}

// Finding is something wrong in the objects given, reported beside a result instead of stopping it.
type Finding struct {
	Code    string   `json:"code"` // Such as "unreadable", "duplicate" or "leaked".
	Object  string   `json:"object"`
	Field   string   `json:"field"`
	Message string   `json:"message"`
	Others  []string `json:"others"` // The other objects involved.
}

// recorder is a handle that keeps findings.
type recorder struct{ handle }

// Findings returns what is wrong in what the receiver was given, such as a value that is held twice.
func (r *recorder) Findings() ([]Finding, error) {
	return decode[[]Finding](r.call(func(h cHandle) cResult { return C.gpualloc_findings(h) }))
}
