package gpualloc

// #include <gpualloc.h>
import "C"

import (
	"encoding/json"
	"net/netip"
)

// IPRange is the addresses from Start to End, both included. It marshals as DPF and nv-ipam spell it.
type IPRange struct {
	Start netip.Addr `json:"startIP"`
	End   netip.Addr `json:"endIP"`
}

// String returns "start-end".
func (r IPRange) String() string { return r.Start.String() + "-" + r.End.String() }

// IPLayout is an address space and how it is cut into blocks, one for each node. Set BlockSize or PrefixSize.
type IPLayout struct {
	Space netip.Prefix `json:"space"`

	// BlockSize is how many addresses each node gets, where all share the subnet and its Gateway.
	BlockSize int64      `json:"block_size,omitzero"`
	Gateway   netip.Addr `json:"gateway,omitzero"`

	// PrefixSize is the length of each node's own prefix, whose gateway, if it has one, is at GatewayIndex.
	PrefixSize   int    `json:"prefix_size,omitzero"`
	GatewayIndex *int64 `json:"gateway_index,omitzero"`
	// StaticPrefixes are kept for nodes by name, in every cluster.
	StaticPrefixes map[string]netip.Prefix `json:"static_prefixes,omitzero"`

	// Quota is the blocks for each cluster. Without it there can be only one cluster, which takes them all.
	Quota    int64     `json:"quota,omitzero"`
	Excluded []IPRange `json:"excluded,omitzero"`
}

// ClusterBlocks is a cluster and what it holds now.
type ClusterBlocks struct {
	Name     string    `json:"name"`
	Ranges   []IPRange `json:"ranges"`
	Draining bool      `json:"draining"` // It keeps its ranges, and gets no more.
}

// IPShare is what one cluster is to hold.
type IPShare struct {
	Ranges     []IPRange `json:"ranges"`
	Exclusions []IPRange `json:"exclusions"` // What its pool, over the whole space, must exclude.
	Blocks     int64     `json:"blocks"`     // Those that count towards its quota.
	Capacity   int64     `json:"capacity"`   // How many nodes it can serve.
	Findings   []Finding `json:"findings"`
}

// AllocateIPs brings every cluster up to the quota, and returns their shares by name. All keep what they hold; with
// relocate, only their whole blocks inside the space. It is refused with [ErrExhausted], [ErrQuotaRequired] or
// [ErrOverlap].
func AllocateIPs(layout IPLayout, clusters []ClusterBlocks, relocate bool) (map[string]IPShare, error) {
	return decode[map[string]IPShare](run(func(in *input) cResult {
		return C.gpualloc_ip_allocate(in.plain(layout), list(in, clusters), C.bool(relocate))
	}))
}

// IPAMOptions are those of [PlanIPAM].
type IPAMOptions struct {
	// Relocate moves a cluster whose ranges lie outside the space, which renumbers its nodes.
	Relocate bool `json:"relocate,omitzero"`
	// Draining names the clusters that are deselected but still have their pool, or cannot be reached.
	Draining []string `json:"draining,omitzero"`
	// Pools are the object's IPPools or CIDRPools as they exist, by cluster, so that a lost status moves nobody.
	Pools map[string][]any `json:"-"`
}

// IPAMPlan says which DPU cluster gets which addresses of one DPUServiceIPAM.
type IPAMPlan struct {
	Allocations []IPAMAllocation `json:"allocations"` // To write as status.dpuClusterAllocations.
	// Committed says that the status already holds Allocations. Until it does, apply no pool.
	Committed bool `json:"committed"`
	// Recordable is false if the object's definition may lack that field of the status.
	Recordable bool                   `json:"recordable"`
	FreeBlocks int64                  `json:"free_blocks"`
	Findings   []Finding              `json:"findings"`
	Clusters   map[string]IPAMCluster `json:"clusters"`
}

// IPAMAllocation is an entry of status.dpuClusterAllocations.
type IPAMAllocation struct {
	Cluster string    `json:"dpuCluster"`
	Ranges  []IPRange `json:"ipRanges"`
}

// IPAMCluster is one cluster's part of an [IPAMPlan].
type IPAMCluster struct {
	Exclusions []IPRange `json:"exclusions"`
	// Pool is the IPPool or CIDRPool to apply. It is nil for a cluster whose pool must be left alone.
	Pool     *json.RawMessage `json:"pool"`
	Blocks   int64            `json:"blocks"`
	Capacity int64            `json:"capacity"`
}

// PlanIPAM plans a DPUServiceIPAM for the selected clusters, each named "namespace/name", starting from its status.
// It is refused as [AllocateIPs] is.
func PlanIPAM(object any, clusters []string, options *IPAMOptions) (*IPAMPlan, error) {
	return decode[*IPAMPlan](run(func(in *input) cResult {
		whole := struct {
			IPAMOptions
			Pools map[string]objects `json:"pools"`
		}{orZero(options), map[string]objects{}}
		for cluster, pools := range whole.IPAMOptions.Pools {
			whole.Pools[cluster] = objects{pools}
		}
		return C.gpualloc_ipam_plan(in.object(object), list(in, clusters), in.plain(whole))
	}))
}

// ValidateIPAM checks a DPUServiceIPAM as a webhook would: as an update of previous, unless that is nil.
func ValidateIPAM(object, previous any) error {
	return run(func(in *input) cResult { return C.gpualloc_ipam_validate(in.object(object), in.object(previous)) }).done()
}
