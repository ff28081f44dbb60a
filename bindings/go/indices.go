package gpualloc

// #include <gpualloc.h>
import "C"

import "time"

// Ring hands out 1, 2, ... size, 1, ... It remembers nothing, so an index comes round again while it may still be in
// use: [IndexLocks] makes that safe.
type Ring struct{ handle }

// NewRing returns a ring whose first index is 1.
func NewRing(size int) (*Ring, error) {
	r := &Ring{}
	return opened(r, r.open(func(_ *input, made *cHandle) cResult {
		return C.gpualloc_ring_new(C.int64_t(size), made)
	}).done())
}

// Next returns the next index.
func (r *Ring) Next() (int, error) {
	return r.call(func(h cHandle) cResult { return C.gpualloc_ring_next(h) }).number()
}

// Reset starts again at 1.
func (r *Ring) Reset() error {
	return r.call(func(h cHandle) cResult { return C.gpualloc_ring_reset(h) }).done()
}

// IndexLock is the lock on one index of one node, and its holder.
type IndexLock struct {
	Owner Owner  `json:"owner"`
	Node  string `json:"node"`
	Index int    `json:"index"`
	Stage Stage  `json:"stage"`
}

// IndexLocks lets one owner at a time use each index on a node; the others wait in order of arrival. An owner holds or
// awaits at most one lock. A call that can free a lock returns the handovers: the waiters that now hold one.
type IndexLocks struct{ recorder }

// NewIndexLocks returns the locks of the indices from 1 to size.
func NewIndexLocks(size int) (*IndexLocks, error) {
	l := &IndexLocks{}
	return opened(l, l.open(func(_ *input, made *cHandle) cResult {
		return C.gpualloc_locks_new(C.int64_t(size), made)
	}).done())
}

// Occupy takes the lock or joins its queue. The deadline, unless zero, ends either if it is not confirmed first.
func (l *IndexLocks) Occupy(owner Owner, node string, index int, deadline time.Time) (held bool, handovers []IndexLock, err error) {
	r := l.call(func(h cHandle) cResult {
		return C.gpualloc_locks_occupy(h, owner.lend(), text(node), C.int64_t(index), until(deadline))
	})
	handovers, err = decode[[]IndexLock](r)
	return r.value != 0, handovers, err
}

// Confirm marks the owner's lock as seen on a stored object. It is refused with [ErrNotHeld].
func (l *IndexLocks) Confirm(owner Owner) error {
	return l.call(func(h cHandle) cResult { return C.gpualloc_locks_confirm(h, owner.lend()) }).done()
}

// Restore records a lock that a stored object shows. If another holds it too, both are kept, and that is a finding.
func (l *IndexLocks) Restore(owner Owner, node string, index int) (handovers []IndexLock, err error) {
	return decode[[]IndexLock](l.call(func(h cHandle) cResult {
		return C.gpualloc_locks_restore(h, owner.lend(), text(node), C.int64_t(index))
	}))
}

// Release gives up the owner's lock, or its place in a queue.
func (l *IndexLocks) Release(owner Owner) (handovers []IndexLock, err error) {
	return decode[[]IndexLock](l.call(func(h cHandle) cResult { return C.gpualloc_locks_release(h, owner.lend()) }))
}

// Expire ends the reservations and waits that are due.
func (l *IndexLocks) Expire(now time.Time) (handovers []IndexLock, err error) {
	return decode[[]IndexLock](l.call(func(h cHandle) cResult { return C.gpualloc_locks_expire(h, nanoseconds(now)) }))
}

// Holdings returns every lock that is held, sorted by owner.
func (l *IndexLocks) Holdings() ([]IndexLock, error) { return l.lockHoldings() }

// Waiters returns who waits for a lock, the longest waiter first.
func (l *IndexLocks) Waiters(node string, index int) ([]Owner, error) { return l.waiters(node, index) }

func (h *handle) lockHoldings() ([]IndexLock, error) {
	return decode[[]IndexLock](h.call(func(h cHandle) cResult { return C.gpualloc_locks_holdings(h) }))
}

func (h *handle) waiters(node string, index int) ([]Owner, error) {
	return decode[[]Owner](h.call(func(h cHandle) cResult {
		return C.gpualloc_locks_waiters(h, text(node), C.int64_t(index))
	}))
}
