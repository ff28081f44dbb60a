package gpualloc

// #include <gpualloc.h>
import "C"

import "time"

// Off, in place of a port range, turns that level off.
const Off = "off"

// Stage is where a holding is in its life.
type Stage string

// The stages of a holding.
const (
	Reserved  Stage = "reserved"  // It ends at its deadline.
	Confirmed Stage = "confirmed" // A stored object shows it.
)

// PortHolding is a port and its holder.
type PortHolding struct {
	Owner Owner  `json:"owner"`
	Node  string `json:"node"` // Empty at cluster level.
	Port  int    `json:"port"`
	Stage Stage  `json:"stage"`
}

// PortOptions configures a [PortAllocator]. A range includes both ends.
type PortOptions struct {
	NodeRange    string `json:"node_range,omitzero"`    // The default is "40000-41999".
	ClusterRange string `json:"cluster_range,omitzero"` // The default is "42000-61999".
	Excluded     []int  `json:"excluded,omitzero"`      // These are never handed out.
}

// PortAllocator hands out host ports, the lowest free one first. A port is unique on its node or, where the node is
// "", in the cluster. A zero deadline is none. Repeating a call changes nothing but a reservation's deadline.
type PortAllocator struct{ recorder }

// NewPortAllocator returns an allocator with every port free.
func NewPortAllocator(options *PortOptions) (*PortAllocator, error) {
	p := &PortAllocator{}
	return opened(p, p.open(func(in *input, made *cHandle) cResult {
		return C.gpualloc_ports_new(optional(in, options), made)
	}).done())
}

// Assign reserves a port. An owner that has one at that level gets it again. It is refused with [ErrExhausted].
func (p *PortAllocator) Assign(owner Owner, node string, deadline time.Time) (int, error) {
	return p.call(func(h cHandle) cResult {
		return C.gpualloc_ports_assign(h, owner.lend(), text(node), until(deadline))
	}).number()
}

// AssignMany brings the owner up to count ports, all or none, and returns them in ascending order.
func (p *PortAllocator) AssignMany(owner Owner, node string, count int, deadline time.Time) ([]int, error) {
	return p.assignMany(owner, node, count, false, deadline)
}

// AssignRun is [PortAllocator.AssignMany] for consecutive ports.
func (p *PortAllocator) AssignRun(owner Owner, node string, count int, deadline time.Time) ([]int, error) {
	return p.assignMany(owner, node, count, true, deadline)
}

func (p *PortAllocator) assignMany(owner Owner, node string, count int, run bool, deadline time.Time) ([]int, error) {
	return decode[[]int](p.call(func(h cHandle) cResult {
		return C.gpualloc_ports_assign_many(h, owner.lend(), text(node), C.int64_t(count), C.bool(run), until(deadline))
	}))
}

// Take reserves the given port. It is refused with [ErrTaken] or [ErrOutOfRange].
func (p *PortAllocator) Take(owner Owner, node string, port int, deadline time.Time) error {
	return p.call(func(h cHandle) cResult {
		return C.gpualloc_ports_take(h, owner.lend(), text(node), C.int64_t(port), until(deadline))
	}).done()
}

// Confirm marks the owner's ports as seen on a stored object, so that they no longer expire. It is refused with
// [ErrNotHeld].
func (p *PortAllocator) Confirm(owner Owner) error {
	return p.call(func(h cHandle) cResult { return C.gpualloc_ports_confirm(h, owner.lend()) }).done()
}

// Restore records a port that a stored object shows. If another holds it too, both are kept, and that is a finding.
func (p *PortAllocator) Restore(owner Owner, node string, port int) error {
	return p.call(func(h cHandle) cResult {
		return C.gpualloc_ports_restore(h, owner.lend(), text(node), C.int64_t(port))
	}).done()
}

// Release frees all of the owner's ports, and reports whether it had any.
func (p *PortAllocator) Release(owner Owner) (bool, error) {
	return p.call(func(h cHandle) cResult { return C.gpualloc_ports_release(h, owner.lend()) }).flag()
}

// ReleasePort frees one of the owner's ports, and reports whether it was held. It is refused with [ErrNotOwner].
func (p *PortAllocator) ReleasePort(owner Owner, node string, port int) (bool, error) {
	return p.call(func(h cHandle) cResult {
		return C.gpualloc_ports_release_one(h, owner.lend(), text(node), C.int64_t(port))
	}).flag()
}

// Cancel frees the owner's ports that are not confirmed, and reports whether it had any.
func (p *PortAllocator) Cancel(owner Owner) (bool, error) {
	return p.call(func(h cHandle) cResult { return C.gpualloc_ports_cancel(h, owner.lend()) }).flag()
}

// Expire frees the reservations that are due, and returns their owners.
func (p *PortAllocator) Expire(now time.Time) ([]Owner, error) {
	return decode[[]Owner](p.call(func(h cHandle) cResult { return C.gpualloc_ports_expire(h, nanoseconds(now)) }))
}

// DropNode frees every port of a node, and returns the owners that lost one.
func (p *PortAllocator) DropNode(node string) ([]Owner, error) { return p.dropNode(node) }

// Holdings returns every port that is held, sorted by owner.
func (p *PortAllocator) Holdings() ([]PortHolding, error) { return p.portHoldings() }

// FreeCount returns how many ports are free on a node, or at cluster level.
func (p *PortAllocator) FreeCount(node string) (int, error) { return p.freeCount(node) }

func (h *handle) dropNode(node string) ([]Owner, error) {
	return decode[[]Owner](h.call(func(h cHandle) cResult { return C.gpualloc_ports_drop_node(h, text(node)) }))
}

func (h *handle) portHoldings() ([]PortHolding, error) {
	return decode[[]PortHolding](h.call(func(h cHandle) cResult { return C.gpualloc_ports_holdings(h) }))
}

func (h *handle) freeCount(node string) (int, error) {
	return h.call(func(h cHandle) cResult { return C.gpualloc_ports_free_count(h, text(node)) }).number()
}
