// Package gpualloc hands out host ports, ring indices, IP blocks and accelerator shares for Kubernetes controllers.
// It decides, and the controller does all the I/O. It is cgo over libgpualloc, which pkg-config must find.
//
// # Objects
//
// A parameter of type any takes whatever marshals to a Kubernetes object: a *corev1.Pod, an
// *unstructured.Unstructured, a map. A []byte, a [encoding/json.RawMessage] or a string is taken as JSON text.
// client-go leaves the kind of a typed object empty, so the name of its Go type stands in. Nothing that is passed is
// changed or kept.
//
// # Errors
//
// A valid call that cannot be granted returns a [*RefusedError], which matches [ErrRefused] and its [Reason], such as
// [ErrNoFit]. Bad input returns an [*InputError], which matches [ErrInvalid]. Neither changes anything.
//
// # Lifetimes
//
// Whatever has a Close method holds memory that the garbage collector does not count, so close it; one that is dropped
// is freed only at some later collection. Goroutines may share it, and its calls take turns. Close may be repeated,
// also during other calls, and every call after it returns [ErrClosed].
//
// A nil pointer to options, and a zero member, mean the defaults.
package gpualloc
