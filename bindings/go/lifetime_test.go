package gpualloc_test

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"runtime"
	"sync"
	"testing"
	"time"

	"gpualloc"
)

// callAll calls every method that can fail, with zero arguments, and expects ErrClosed.
func callAll(t *testing.T, closed io.Closer) {
	value := reflect.ValueOf(closed)
	for method := range value.NumMethod() {
		name, signature := value.Type().Method(method).Name, value.Method(method).Type()
		var arguments []reflect.Value
		for at := range signature.NumIn() {
			if parameter := signature.In(at); parameter == reflect.TypeFor[*gpualloc.Snapshot]() {
				arguments = append(arguments, reflect.ValueOf(must(gpualloc.NewSnapshot())))
			} else {
				arguments = append(arguments, reflect.Zero(parameter))
			}
		}
		results := value.Method(method).Call(arguments)
		last := results[len(results)-1]
		if err, _ := last.Interface().(error); last.Type() == reflect.TypeFor[error]() && errors.Is(err, gpualloc.ErrClosed) == (name == "Close") {
			t.Errorf("%T.%s returned %v", closed, name, err)
		}
	}
}

func TestUseAfterCloseIsAnError(t *testing.T) {
	cluster := halfFullCluster()
	for _, one := range []io.Closer{
		must(gpualloc.NewExtender(cluster, nil)), must(gpualloc.NewScenario(cluster)), cluster,
		must(gpualloc.NewPortAllocator(nil)), must(gpualloc.NewRing(4)), must(gpualloc.NewIndexLocks(4)),
		must(gpualloc.NewDRAAllocator(nil)), must(gpualloc.NewHostPorts(nil)), must(gpualloc.NewIndices(nil)),
		must(gpualloc.NewGPUAllocator(nil)), must(gpualloc.NewSnapshot()), must(gpualloc.NewPlanner("DPUServiceNAD", nil)),
	} {
		equal(t, one.Close(), nil)
		callAll(t, one)
		callAll(t, reflect.New(reflect.TypeOf(one).Elem()).Interface().(io.Closer))
	}
	equal(t, errorOf(gpualloc.NewExtender(cluster, nil)), gpualloc.ErrClosed)
	equal(t, errorOf(gpualloc.NewScenario(cluster)), gpualloc.ErrClosed)
	equal(t, errorOf(gpualloc.Review("{}", cluster)), gpualloc.ErrClosed)
	equal(t, errorOf(must(gpualloc.NewPlanner("DPUServiceNAD", nil)).Plan("{}", &gpualloc.Snapshot{}, nil)), gpualloc.ErrClosed)
	equal(t, cluster.Ready(), false)
}

func TestAScenarioOutlivesItsClusterAndItsOriginal(t *testing.T) {
	cluster := halfFullCluster()
	first := must(gpualloc.NewScenario(cluster))
	must(0, first.CloseNode("n1"))
	second := must(first.Clone())
	defer second.Close()
	cluster.Close()
	first.Close()
	runtime.GC()
	equal(t, must(second.Place(gpuPod("a", 5000), nil)).Node, "n2")
	equal(t, must(second.Capacity(gpuPod("b", 5000), nil)).Count, 1)
}

func together(count int, work func(number int)) {
	var all sync.WaitGroup
	for number := range count {
		all.Add(1)
		go func() {
			defer all.Done()
			work(number)
		}()
	}
	all.Wait()
}

func TestGoroutinesAreGivenNothingTwice(t *testing.T) {
	cluster, ports := halfFullCluster(), must(gpualloc.NewPortAllocator(nil))
	extender := must(gpualloc.NewExtender(cluster, nil))
	defer func() { must(0, errors.Join(cluster.Close(), ports.Close(), extender.Close())) }()
	var given sync.Map
	together(8, func(worker int) {
		for turn := range 200 {
			name := fmt.Sprint("p", worker, "-", turn)
			if other, taken := given.LoadOrStore(must(ports.Assign(owner(name), "", time.Time{})), name); taken {
				t.Errorf("%s has the port of %s", name, other)
			}
			switch {
			case turn%40 == 0:
				cluster.Place(gpuPod(name, 2000), nil)
			case turn%40 == 1:
				must(extender.Filter(object{"Pod": gpuPod(name, 2000), "NodeNames": []string{"n1", "n2"}}))
			case turn%40 == 2:
				must(cluster.Sync([]*Node{gpuNode("n1"), gpuNode("n2")}, nil))
			}
		}
	})
	equal(t, must(ports.FreeCount("")), 20000-8*200)
	for _, node := range must(cluster.Usage("")).Nodes {
		equal(t, node.Devices[0].Used, gpualloc.Amounts{Slots: 6, Memory: 16000})
	}
}

func TestCloseDuringCalls(t *testing.T) {
	for range 50 {
		ports := must(gpualloc.NewPortAllocator(nil))
		together(6, func(worker int) {
			for turn := 0; ; turn++ {
				if worker < 2 && turn == 20 {
					ports.Close()
				}
				if _, err := ports.Assign(owner(fmt.Sprint(worker)), "n1", time.Time{}); err != nil {
					equal(t, err, gpualloc.ErrClosed)
					return
				}
				runtime.Gosched()
			}
		})
	}
}
