package gpualloc

// #include <gpualloc.h>
import "C"

// Question says how to take a pod. No question changes anything.
type Question struct {
	Nodes   []string `json:"nodes,omitzero"`   // The candidates. Nil is every node.
	Without []string `json:"without,omitzero"` // Nodes to leave out.
	Admit   bool     `json:"admit,omitzero"`   // Admit the pod first, as for a manifest.
	// SchedulerChecks also applies kube-scheduler's filters, and to a new pod the API server's defaults and quotas.
	SchedulerChecks bool `json:"scheduler_checks,omitzero"`
}

// Prospect is what it would take for a pod to fit.
type Prospect string

// The prospects of a pod.
const (
	Fits       Prospect = "fits"        // It fits now.
	NotNow     Prospect = "not-now"     // Other pods would have to leave, or devices come back.
	Excluded   Prospect = "excluded"    // A cordon, a taint, a selector or admission keeps it off.
	NeverFits  Prospect = "never-fits"  // The hardware would not do.
	CannotTell Prospect = "cannot-tell" // Something that was not read or judged could turn the answer.
)

// Note is one fact about an answer.
type Note struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

// Ruling says why a device or a node cannot serve. That of a device that can has no Reason.
type Ruling struct {
	Device  string `json:"device"` // Empty for the node as a whole.
	Reason  string `json:"reason"`
	Wanted  int64  `json:"wanted"`
	Free    int64  `json:"free"`
	Message string `json:"message"`
}

// Obstacle is something that a node lacks, and the pods that hold it.
type Obstacle struct {
	Ruling
	Holders []string `json:"holders"`
}

// NearestMiss is the node that comes closest to fitting.
type NearestMiss struct {
	Node      string     `json:"node"`
	Obstacles []Obstacle `json:"obstacles"`
}

// NodeVerdict says whether a pod fits one node.
type NodeVerdict struct {
	Fits    bool             `json:"fits"`
	Score   float64          `json:"score"`
	Reasons map[string]int64 `json:"reasons"` // How many devices fail for each reason.
	Message string           `json:"message"`
}

// NodeReport is how a pod fares on one node.
type NodeReport struct {
	NodeVerdict
	Prospect     Prospect          `json:"prospect"`
	Grants       []Grant           `json:"grants"`
	Annotations  map[string]string `json:"annotations"` // The vendors' own, as Place would write them.
	Devices      []Ruling          `json:"devices"`
	Objections   []Ruling          `json:"objections"`   // To the node as a whole.
	Filters      []string          `json:"filters"`      // The plugins of kube-scheduler that reject it.
	Insufficient []string          `json:"insufficient"` // The counted resources of which it has too little.
	Unresolvable bool              `json:"unresolvable"` // No eviction would satisfy one of those filters.
}

// Report is how a pod fares on every candidate node.
type Report struct {
	Fits        bool                  `json:"fits"`
	Prospect    Prospect              `json:"prospect"`
	Message     string                `json:"message"`
	Cause       Note                  `json:"cause"`     // The main reason why the pod is not running.
	State       []Note                `json:"state"`     // How far a stored pod has got.
	Unchecked   []Note                `json:"unchecked"` // What bears on the pod, and was not read or judged.
	Notes       []Note                `json:"notes"`
	Unread      []Finding             `json:"unread"` // Its accelerator resources that get it no device.
	Best        []string              `json:"best"`   // The nodes that tie for the best score, sorted.
	NearestMiss *NearestMiss          `json:"nearest_miss"`
	Nodes       map[string]NodeReport `json:"nodes"`
}

// Explain says why a pod is not running, or where it would go. It also takes a workload, such as a Deployment.
func (c *Cluster) Explain(pod any, question *Question) (*Report, error) {
	return decode[*Report](c.send(func(h cHandle, in *input) cResult {
		return C.gpualloc_cluster_explain(h, in.object(pod), optional(in, question))
	}))
}

// NodeCapacity is how many more of a pod one node takes.
type NodeCapacity struct {
	Count int64  `json:"count"`
	Limit Ruling `json:"limit"` // What the next one would lack.
}

// Capacity is how many more of a pod fit.
type Capacity struct {
	Count     int64                   `json:"count"`
	Prospect  Prospect                `json:"prospect"` // Of the first of them.
	Reason    string                  `json:"reason"`   // What runs out first.
	Message   string                  `json:"message"`
	Unchecked []Note                  `json:"unchecked"`
	Notes     []Note                  `json:"notes"`
	Nodes     map[string]NodeCapacity `json:"nodes"`
}

// Capacity counts how many more like the pod could be placed.
func (c *Cluster) Capacity(pod any, question *Question) (*Capacity, error) {
	return decode[*Capacity](c.send(func(h cHandle, in *input) cResult {
		return C.gpualloc_cluster_capacity(h, in.object(pod), optional(in, question))
	}))
}

// TemplateReport is how the pods of one template fare.
type TemplateReport struct {
	Report   Report `json:"report"`
	Replicas int64  `json:"replicas"`
	Room     *int64 `json:"room"`     // How many would fit alone. Nil unless one fits and several are wanted.
	Together int64  `json:"together"` // How many fit beside those of the other templates.
}

// ManifestReport is how the pods of some manifests fare.
type ManifestReport struct {
	Prospect  Prospect         `json:"prospect"` // That of the template that fares worst.
	Message   string           `json:"message"`
	Templates []TemplateReport `json:"templates"`
	Unchecked []Note           `json:"unchecked"`
}

// ExplainAll explains each pod template in a slice of manifests, and says whether all their replicas fit together.
func (c *Cluster) ExplainAll(manifests any, question *Question) (*ManifestReport, error) {
	return decode[*ManifestReport](c.send(func(h cHandle, in *input) cResult {
		return C.gpualloc_cluster_explain_all(h, in.object(manifests), optional(in, question))
	}))
}

// CapacityAll counts for each of those templates alone, the one that fares worst first.
func (c *Cluster) CapacityAll(manifests any, question *Question) ([]Capacity, error) {
	return decode[[]Capacity](c.send(func(h cHandle, in *input) cResult {
		return C.gpualloc_cluster_capacity_all(h, in.object(manifests), optional(in, question))
	}))
}

// PendingGroup is the pods that wait for one cause.
type PendingGroup struct {
	Cause    string   `json:"cause"`
	Message  string   `json:"message"`
	Prospect Prospect `json:"prospect"`
	Pods     []string `json:"pods"`
}

// Pending is the pods that are bound to no node.
type Pending struct {
	Message string         `json:"message"`
	Groups  []PendingGroup `json:"groups"` // The largest first.
}

// Pending groups the waiting pods by cause. An empty namespace or label selector means all.
func (c *Cluster) Pending(namespace, selector string) (*Pending, error) {
	return decode[*Pending](c.call(func(h cHandle) cResult {
		return C.gpualloc_cluster_pending(h, text(namespace), text(selector))
	}))
}

// Amounts are of a device. Slots is 0 where only memory and cores are counted.
type Amounts struct {
	Slots  int64 `json:"slots"`
	Memory int64 `json:"memory"`
	Cores  int64 `json:"cores"`
}

// Holder is a pod or a ResourceClaim that holds some of a device or a counted resource.
type Holder struct {
	Amounts
	Namespace string   `json:"namespace"`
	Name      string   `json:"name"`
	Stage     Stage    `json:"stage"`
	Count     int64    `json:"count"` // Of a counted resource.
	Pods      []string `json:"pods"`  // Those that a ResourceClaim is reserved for.
}

// Stranded is what a device has free and no pod can get.
type Stranded struct {
	Amounts
	Reason string `json:"reason"`
}

// DeviceUsage is the use of one shared device.
type DeviceUsage struct {
	ID         string    `json:"id"`
	Vendor     string    `json:"vendor"` // For DRA, the driver.
	Pool       string    `json:"pool"`   // Only for DRA.
	Model      string    `json:"model"`
	Index      int       `json:"index"`
	Status     string    `json:"status"`
	MemoryUnit string    `json:"memory_unit"` // Empty for MiB, or "%".
	Total      Amounts   `json:"total"`
	Used       Amounts   `json:"used"`
	Free       Amounts   `json:"free"`
	Stranded   *Stranded `json:"stranded"`
	Idle       bool      `json:"idle"`
	Holders    []Holder  `json:"holders"`
}

// DeviceTotals sums the shared devices of a node.
type DeviceTotals struct {
	Devices  int     `json:"devices"`
	Idle     int     `json:"idle"`
	Total    Amounts `json:"total"`
	Used     Amounts `json:"used"`
	Free     Amounts `json:"free"`
	Stranded Amounts `json:"stranded"`
}

// ResourceUsage is the use of a plain device plugin's resource on one node.
type ResourceUsage struct {
	Name        string   `json:"name"`
	Model       string   `json:"model"`
	Memory      int64    `json:"memory"`
	Sharing     string   `json:"sharing"`
	Capacity    int64    `json:"capacity"`
	Allocatable int64    `json:"allocatable"`
	Used        int64    `json:"used"`
	Free        int64    `json:"free"`
	Stranded    string   `json:"stranded"` // Why what is free cannot be had, if so.
	Holders     []Holder `json:"holders"`
}

// HostUsage is the use of a node's processors, memory or places for pods.
type HostUsage struct {
	Allocatable *int64 `json:"allocatable"` // Nil if the node does not say.
	Used        int64  `json:"used"`
}

// NodeUsage is what is used and free on one node.
type NodeUsage struct {
	Name      string          `json:"name"`
	Status    string          `json:"status"`
	Devices   []DeviceUsage   `json:"devices"`
	Totals    DeviceTotals    `json:"totals"`
	Resources []ResourceUsage `json:"resources"`
	CPU       HostUsage       `json:"cpu"`
	Memory    HostUsage       `json:"memory"`
	Pods      HostUsage       `json:"pods"`
}

// Quota is a namespace's limits for one vendor. Nil is no limit.
type Quota struct {
	Memory *int64 `json:"memory"`
	Cores  *int64 `json:"cores"`
}

// NamespaceUsage is what the pods of one namespace hold of one vendor's devices.
type NamespaceUsage struct {
	Namespace  string  `json:"namespace"`
	Vendor     string  `json:"vendor"`
	Pods       int     `json:"pods"`
	MemoryUnit string  `json:"memory_unit"`
	Used       Amounts `json:"used"`
	Quota      Quota   `json:"quota"`
}

// Usage is what is used, free and stranded, and who holds it.
type Usage struct {
	Nodes      []NodeUsage      `json:"nodes"`
	Namespaces []NamespaceUsage `json:"namespaces"`
	Unchecked  []Finding        `json:"unchecked"` // The accelerators and pods that these leave out.
}

// Usage returns the use of the nodes that a label selector picks, or of all if it is empty, and of every namespace.
func (c *Cluster) Usage(selector string) (*Usage, error) {
	return decode[*Usage](c.call(func(h cHandle) cResult { return C.gpualloc_cluster_usage(h, text(selector)) }))
}
