package gpualloc_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"net/netip"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gpualloc"
)

func TestErrors(t *testing.T) {
	cluster := halfFullCluster()
	defer cluster.Close()

	var refused *gpualloc.RefusedError
	err := errorOf(cluster.Place(gpuPod("large", 15000), nil))
	equal(t, []bool{errors.As(err, &refused), errors.Is(err, gpualloc.ErrRefused), errors.Is(err, gpualloc.ErrNoFit)}, []bool{true, true, true})
	equal(t, errors.Is(err, gpualloc.ErrInvalid) || errors.Is(err, gpualloc.ErrTaken), false)
	equal(t, strings.Contains(err.Error(), "CardInsufficientMemory"), true)

	var invalid *gpualloc.InputError
	err = errorOf(cluster.Place(`{"metadata": {"namespace": "ml", "name": "p"}, "spec": {"containers": 7}}`, nil))
	equal(t, errors.As(err, &invalid) && errors.Is(err, gpualloc.ErrInvalid) && !errors.Is(err, gpualloc.ErrRefused), true)
	equal(t, []string{invalid.Object, invalid.Field}, []string{"pod ml/p", "spec.containers"})

	var unsupported *json.UnsupportedTypeError
	err = errorOf(cluster.Sync([]any{gpuNode("n9"), make(chan int)}, nil))
	equal(t, errors.As(err, &unsupported) && errors.Is(err, gpualloc.ErrInvalid), true)
	for _, listing := range []any{nil, (*PodList)(nil), "", "{", []byte("[\"\xff\"]"), []string{"{},{}"}, captured("list-page.json")} {
		equal(t, errors.Is(errorOf(cluster.Sync(listing, nil)), gpualloc.ErrInvalid), true)
	}
	equal(t, must(cluster.Capacity(gpuPod("p", 5000), nil)).Count, 4)

	made, err := gpualloc.NewCluster(&gpualloc.ClusterOptions{Config: `{"nvidai": {}}`})
	equal(t, made == nil && errors.Is(err, gpualloc.ErrInvalid), true)
	lenient := must(gpualloc.NewCluster(&gpualloc.ClusterOptions{Config: object{"nvidai": 1}, WarnOfUnknownKeys: true, Strategy: "fgd"}))
	defer lenient.Close()
	equal(t, lenient.Warnings()[0].Field, "nvidai")
}

func TestEveryFormOfAnObject(t *testing.T) {
	type wrapped struct{ Node }
	typed := gpuNode("n1")
	typed.Status = nil // Only its type now tells its kind.
	plain := object{"kind": "Node", "metadata": typed.Metadata}
	named := &Node{TypeMeta: TypeMeta{"Node", "v1"}, Metadata: typed.Metadata}
	raw := must(json.Marshal(plain))
	for _, node := range []any{typed, *typed, wrapped{*typed}, named, plain, Unstructured{plain}, &Unstructured{plain}, raw, json.RawMessage(raw), string(raw)} {
		cluster := must(gpualloc.NewCluster(nil))
		count := func() int { return len(must(cluster.Usage("")).Nodes) }
		must(cluster.Sync([]any{}, nil))
		must(cluster.Apply(gpualloc.Event{Type: gpualloc.Added, Object: node}))
		equal(t, count(), 1)
		must(cluster.Apply(gpualloc.Event{Type: gpualloc.Deleted, Object: DeletedFinalStateUnknown{"n1", node}}))
		equal(t, count(), 0)
		cluster.Close()

		cluster = must(gpualloc.NewCluster(nil))
		must(cluster.Sync([]any{node}, nil))
		equal(t, count(), 1)
		cluster.Close()
	}
	equal(t, typed.Kind, "")
}

func TestATypedSliceCoversOnlyItsKind(t *testing.T) {
	for _, none := range []any{[]*Pod(nil), []Pod{}, &PodList{Items: []Pod{}}, &PodList{}, []*PodList{{}}} {
		cluster := halfFullCluster()
		must(cluster.Sync(none, nil))
		equal(t, must(cluster.Capacity(gpuPod("p", 16000), nil)).Count, 2)
		cluster.Close()
	}
}

func TestAReservationFollowsTheClock(t *testing.T) {
	now := time.Unix(1767225600, 0)
	cluster := must(gpualloc.NewCluster(&gpualloc.ClusterOptions{Now: func() time.Time { return now }}))
	defer cluster.Close()
	equal(t, errors.Is(errorOf(cluster.Place(gpuPod("a", 9000), nil)), gpualloc.ErrNotReady), true)
	must(cluster.Sync([]any{gpuNode("n1"), gpuNode("n2")}, nil))
	equal(t, errors.Is(errorOf(cluster.Place(gpuPod("a", 9000), &gpualloc.PlaceOptions{Nodes: []string{}})), gpualloc.ErrNoFit), true)
	group := must(cluster.PlaceGroup([]*Pod{gpuPod("a", 9000), gpuPod("b", 9000)}, nil))
	equal(t, group[1].Grants, []gpualloc.Grant{{Vendor: "NVIDIA", Device: "n2-0", Memory: 9000}})
	equal(t, group[1].Annotations["hami.io/vgpu-time"], "1767225600")
	equal(t, must(cluster.Cancel(owner("a"))), true)
	now = now.Add(3 * time.Minute)
	must(cluster.Expire())
	equal(t, must(cluster.Cancel(owner("b"))), false)

	listedAt := now
	now = now.Add(time.Second)
	must(cluster.Apply(gpualloc.Event{Type: gpualloc.Added, Object: runningPod("n1")}))
	must(cluster.Sync([]any{}, &gpualloc.SyncOptions{Kinds: []string{"Pod"}, ListedAt: listedAt}))
	equal(t, must(cluster.Usage("")).Namespaces[0].Used.Memory, 6000)
	must(0, cluster.SetLeader(false))
	equal(t, errors.Is(errorOf(cluster.Bind(gpuPod("a", 9000), "n1", nil)), gpualloc.ErrNotLeader), true)
}

func TestAnswersOnACapturedCluster(t *testing.T) {
	cluster := must(gpualloc.NewCluster(nil))
	defer cluster.Close()
	must(cluster.Sync(captured("cluster.json"), nil))
	equal(t, must(cluster.Findings()), []gpualloc.Finding{})
	equal(t, strings.Contains(strings.Join(must(cluster.Pending("ml", "")).Groups[0].Pods, " "), "ml/"), true)
	equal(t, must(cluster.Size("gpu-a100-1", "")).Nodes > 0, true)
	manifests := []any{gpuPod("a", 1000), gpuPod("b", 1000000)}
	equal(t, must(cluster.ExplainAll(manifests, nil)).Templates[1].Report.Prospect, gpualloc.NeverFits)
	equal(t, must(cluster.CapacityAll(manifests, nil))[0].Count, 0)
	equal(t, must(gpualloc.Fit(gpuPod("p", 15000), gpuNode("n1"), []*Pod{runningPod("n1")}, nil)).Reasons, map[string]int64{"CardInsufficientMemory": 1})
	equal(t, must(gpualloc.Fit(gpuPod("p", 15000), gpuNode("n1"), nil, nil)).Fits, true)

	extender := must(gpualloc.NewExtender(cluster, &gpualloc.ExtenderOptions{WinnerOnly: true}))
	defer extender.Close()
	equal(t, must(extender.Filter(captured("extender-filter.json"))).Events[0].Verb, gpualloc.VerbEvent)
	equal(t, must(extender.Bind(captured("extender-bind.json"))).Writes.Bind.Kind, "Binding")
	equal(t, must(extender.Abandon(captured("extender-bind.json"), gpuNode("gpu-l40s-1"))), nil)
	equal(t, bytes.Contains(must(extender.Filter("{")).Response, []byte("not valid JSON")), true)
}

func TestPlansThatMakeRoom(t *testing.T) {
	cluster := halfFullCluster()
	defer cluster.Close()
	large := gpuPod("large", 15000)
	large.Spec["priority"] = 5
	equal(t, must(cluster.PlanFix(large, 8, nil, nil)).Steps[0].Verb, "move")
	equal(t, must(cluster.PlanDrain([]string{"n2"}, 0, &gpualloc.Movable{LocalData: true})).Freed, []string{"n2"})
	equal(t, len(must(cluster.PlanConsolidation(gpualloc.FreeDevices, 4, nil)).Freed), 1)
	plan := must(cluster.PlanPreemption(large, &gpualloc.Question{Without: []string{"n1"}}))
	equal(t, must(cluster.Hold(plan, time.Minute))[0].Precondition.UID, "on-n2")
	must(cluster.Apply(gpualloc.Event{Type: gpualloc.Deleted, Object: runningPod("n2")}))
	equal(t, errors.Is(errorOf(cluster.Place(gpuPod("other", 15000), nil)), gpualloc.ErrNoFit), true)
	equal(t, must(cluster.Release(plan)), true)
	equal(t, must(cluster.Place(gpuPod("other", 15000), nil)).Node, "n2")
}

func TestPorts(t *testing.T) {
	ports := must(gpualloc.NewPortAllocator(&gpualloc.PortOptions{NodeRange: "100-109", ClusterRange: gpualloc.Off, Excluded: []int{101}}))
	defer ports.Close()
	soon := time.Now().Add(time.Minute)
	equal(t, errors.Is(errorOf(ports.Assign(owner("a"), "", soon)), gpualloc.ErrInvalid), true)
	equal(t, must(ports.AssignRun(owner("a"), "n1", 2, soon)), []int{102, 103})
	equal(t, errors.Is(ports.Take(owner("b"), "n1", 102, soon), gpualloc.ErrTaken), true)
	equal(t, errors.Is(errorOf(ports.ReleasePort(owner("b"), "n1", 102)), gpualloc.ErrNotOwner), true)
	must(0, ports.Take(owner("b"), "n1", 109, time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)))
	equal(t, must(ports.Expire(soon)), []gpualloc.Owner{owner("a")})
	must(0, errors.Join(ports.Confirm(owner("b")), ports.Restore(owner("c"), "n1", 109)))
	equal(t, must(ports.Cancel(owner("b"))), false)
	equal(t, must(ports.Findings())[0].Code, "duplicate")
	equal(t, must(ports.Release(owner("c"))), true)
	equal(t, must(ports.Holdings()), []gpualloc.PortHolding{{Owner: owner("b"), Node: "n1", Port: 109, Stage: gpualloc.Confirmed}})
	equal(t, must(ports.DropNode("n1")), []gpualloc.Owner{owner("b")})
}

func TestAWebhook(t *testing.T) {
	ports, indices := must(gpualloc.NewHostPorts(&gpualloc.HostPortOptions{Domain: "example.com"})), must(gpualloc.NewIndices(nil))
	defer ports.Close()
	defer indices.Close()
	pod := gpuPod("web", 1000)
	pod.Metadata["labels"] = object{"example.com/host-port": "auto", "example.com/port-name": "ssh"}
	pod.Spec["containers"] = []object{{"name": "main", "ports": []object{{"name": "ssh", "containerPort": 22}}}}
	equal(t, must(ports.Admit(pod, nil)).Reason, gpualloc.ErrNotReady)
	must(ports.Sync([]*Pod{}, nil))
	must(indices.Sync([]*Pod{}, nil))
	equal(t, bytes.Contains(must(ports.Admit(pod, &gpualloc.AdmitOptions{DryRun: true})).Patch, []byte("42000")), true)
	equal(t, len(must(ports.Holdings())), 0)
	answer := must(gpualloc.Review(object{"request": object{"uid": "1", "object": pod}}, ports, indices))
	equal(t, bytes.Contains(answer, []byte(`"patchType":"JSONPatch"`)), true)
	equal(t, []int{must(ports.FreeCount("")), must(ports.AssignForwarded("other")), must(indices.Next())}, []int{19999, 42001, 1})
}

func TestALostStatusIsRecoveredFromThePools(t *testing.T) {
	ipam := `{"metadata": {"namespace": "d", "name": "p"}, "spec": {"subnet":
		{"subnet": "10.0.0.0/24", "gateway": "10.0.0.1", "perNodeIPCount": 10, "blocksPerDPUCluster": 1}}}`
	must(0, gpualloc.ValidateIPAM(ipam, nil))
	equal(t, errors.Is(gpualloc.ValidateIPAM(strings.Replace(ipam, ": 10,", ": 20,", 1), ipam), gpualloc.ErrInvalid), true)
	pool := must(gpualloc.PlanIPAM(ipam, []string{"d/a", "d/b"}, nil)).Clusters["d/b"].Pool
	again := must(gpualloc.PlanIPAM(ipam, []string{"d/b"}, &gpualloc.IPAMOptions{Pools: map[string][]any{"d/b": {pool}}}))
	equal(t, again.Allocations[0].Ranges[0].Start, netip.MustParseAddr("10.0.0.11"))
}

func TestEveryPlanner(t *testing.T) {
	tensorFusion, dpf, err := gpualloc.PlannerNames()
	equal(t, must([]int{len(tensorFusion), len(dpf)}, err), []int{12, 4})
	observed := must(gpualloc.NewSnapshot())
	defer observed.Close()
	for _, name := range append(tensorFusion, dpf...) {
		planner := must(gpualloc.NewPlanner(name, nil))
		equal(t, []string{planner.Name, planner.Watches[0].Kind}, []string{name, planner.Kind})
		planner.Close()
	}
	equal(t, errors.Is(errorOf(gpualloc.NewPlanner("DPUServiceNAD", &gpualloc.PlannerOptions{Options: object{"x": 1}})), gpualloc.ErrInvalid), true)

	planner := must(gpualloc.NewPlanner("DPUServiceNAD", nil))
	defer planner.Close()
	nad := `{"kind": "DPUServiceNAD", "metadata": {"namespace": "d", "name": "n", "resourceVersion": "1"}, "spec": {"resourceType": "sf"}}`
	must(0, observed.Sync("", nad, nil))
	equal(t, must(planner.Affected("", gpualloc.Event{Type: gpualloc.Modified, Object: nad}, observed)), []gpualloc.ObjectName{{Namespace: "d", Name: "n"}})
	first := must(planner.Plan(nad, observed, nil))
	equal(t, first.Error, "")
	equal(t, must(planner.Plan(nad, observed, first)).Findings[0].Code, "not-stored")
}

func TestEveryExportedNameHasAComment(t *testing.T) {
	for _, path := range must(filepath.Glob("*.go")) {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		check := func(name *ast.Ident, comments ...*ast.CommentGroup) {
			for _, comment := range comments {
				if comment != nil || !name.IsExported() {
					return
				}
			}
			t.Errorf("%s: %s has no comment", path, name)
		}
		ast.Inspect(must(parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)), func(node ast.Node) bool {
			switch declared := node.(type) {
			case *ast.FuncDecl:
				check(declared.Name, declared.Doc)
				return false
			case *ast.GenDecl:
				for _, spec := range declared.Specs {
					if one, ok := spec.(*ast.TypeSpec); ok {
						check(one.Name, declared.Doc)
					} else if one, ok := spec.(*ast.ValueSpec); ok {
						check(one.Names[0], declared.Doc, one.Doc)
					}
				}
			}
			return true
		})
	}
}
