package gpualloc_test

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gpualloc"
)

func vectors[T any](pattern string) (all []T) {
	for _, path := range must(filepath.Glob("../../tests/vectors/" + pattern + ".jsonl.gz")) {
		file := must(os.Open(path))
		defer file.Close()
		for lines := json.NewDecoder(must(gzip.NewReader(file))); lines.More(); {
			var one T
			must(0, lines.Decode(&one))
			all = append(all, one)
		}
	}
	return all
}

type admittedPod struct {
	Metadata struct{ Annotations map[string]string }
	Spec     object
}

type placementVector struct {
	ID                   string
	Config, Objects, Pod json.RawMessage
	Expect               struct {
		Admission struct {
			Denied      bool
			Spec        object
			Annotations map[string]string
		}
		Error bool
		Best  []string
		Nodes map[string]struct {
			Fits        bool
			Score       float32
			Annotations map[string]string
			Reasons     map[string]int64
		}
	}
}

// byValue spells a spec's quantities in one way, and leaves out what is empty, as the recorder did.
func byValue(spec object) object {
	units := strings.NewReplacer("Ki", "*0x1p10", "Mi", "*0x1p20", "Gi", "*0x1p30", "Ti", "*0x1p40", "m", "*1e-3",
		"k", "*1e3", "M", "*1e6", "G", "*1e9")
	for _, key := range []string{"initContainers", "containers"} {
		containers, _ := spec[key].([]any)
		for _, container := range containers {
			amounts := map[string]string{}
			resources, _ := container.(object)["resources"].(object)
			for side, listed := range resources {
				for name, text := range listed.(object) {
					value := big.NewRat(1, 1)
					for factor := range strings.SplitSeq(units.Replace(text.(string)), "*") {
						number, _ := new(big.Rat).SetString(factor)
						value.Mul(value, number)
					}
					amounts[side+" "+name] = value.String()
				}
			}
			container.(object)["resources"] = amounts
		}
	}
	return spec
}

func checkPlacement(t *testing.T, vector placementVector) {
	expect := vector.Expect
	cluster := must(gpualloc.NewCluster(&gpualloc.ClusterOptions{Config: vector.Config}))
	defer cluster.Close()
	must(cluster.Sync(vector.Objects, nil))
	admission := must(cluster.Admit(vector.Pod, nil))
	equal(t, admission.Allowed, !expect.Admission.Denied)
	if !admission.Allowed {
		return
	}
	var submitted, admitted admittedPod
	must(0, errors.Join(json.Unmarshal(vector.Pod, &submitted), json.Unmarshal(admission.Pod, &admitted)))
	equal(t, byValue(admitted.Spec), byValue(expect.Admission.Spec))
	if expect.Admission.Annotations == nil {
		expect.Admission.Annotations = submitted.Metadata.Annotations
	}
	equal(t, admitted.Metadata.Annotations, expect.Admission.Annotations)

	report, err := cluster.Explain(admission.Pod, nil)
	if equal(t, errors.Is(err, gpualloc.ErrInvalid), expect.Error); err != nil {
		return
	}
	equal(t, report.Best, expect.Best)
	equal(t, len(report.Nodes), len(expect.Nodes))
	for name, want := range expect.Nodes {
		node := report.Nodes[name]
		equal(t, node.Fits, want.Fits)
		if node.Fits {
			equal(t, node.Score, float64(want.Score))
			delete(node.Annotations, "CAMBRICON_DSMLU_ASSIGHED") // HAMi writes one spelling of this key.
			if len(node.Annotations)+len(want.Annotations) > 0 {
				equal(t, node.Annotations, want.Annotations)
			}
		} else if want.Reasons != nil {
			equal(t, node.Reasons, want.Reasons)
		}
	}
	placement, err := cluster.Place(admission.Pod, nil)
	if equal(t, errors.Is(err, gpualloc.ErrRefused), len(expect.Best) == 0); len(expect.Best) > 0 {
		equal(t, must(placement, err).Node, expect.Best[0])
	}
}

func TestPlacementAgreesWithHAMi(t *testing.T) {
	all := vectors[placementVector]("placement/*")
	equal(t, len(all), 2160)
	for _, vector := range all {
		t.Run(vector.ID, func(t *testing.T) { checkPlacement(t, vector) })
	}
}

func TestIPPlansAgreeWithDPF(t *testing.T) {
	all := vectors[struct {
		ID       string
		Object   json.RawMessage
		Clusters []string
		Expect   struct {
			Error       gpualloc.Reason
			Allocations []gpualloc.IPAMAllocation
			Exclusions  map[string][]gpualloc.IPRange
		}
	}]("ipam")
	equal(t, len(all), 600)
	for _, vector := range all {
		t.Run(vector.ID, func(t *testing.T) {
			plan, err := gpualloc.PlanIPAM(vector.Object, vector.Clusters, &gpualloc.IPAMOptions{Relocate: true})
			if vector.Expect.Error != "" {
				equal(t, errors.Is(err, vector.Expect.Error), true)
				return
			}
			equal(t, must(plan, err).Allocations, vector.Expect.Allocations)
			for _, cluster := range vector.Clusters {
				equal(t, plan.Clusters[cluster].Exclusions, vector.Expect.Exclusions[cluster])
			}
		})
	}
}
