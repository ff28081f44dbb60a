//go:build !gpualloc_shared

package gpualloc

// #cgo pkg-config: gpualloc-static
import "C"
