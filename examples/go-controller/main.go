// Command go-controller is a small scheduler on client-go's informers. It places the pods that name it, in HAMi's
// formats, and gives those that ask for one a port that is unique in the cluster. It keeps nothing of its own, so it may
// be killed at any time. Run one replica.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"log"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/workqueue"

	"gpualloc"
)

const (
	hostPortLabel  = "tensor-fusion.ai/host-port"
	portAnnotation = "tensor-fusion.ai/port-number"
)

type controller struct {
	name    string
	api     *rest.RESTClient
	cluster *gpualloc.Cluster
	ports   *gpualloc.HostPorts
	pods    cache.Store
	queue   workqueue.TypedRateLimitingInterface[string]
}

func main() {
	kubeconfig := flag.String("kubeconfig", "", "a kubeconfig file; without one, the pod's service account")
	name := flag.String("scheduler-name", "hami-scheduler", "the spec.schedulerName of the pods to place")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx, *kubeconfig, *name); err != nil && ctx.Err() == nil {
		log.Fatal(err)
	}
}

// connect makes a client of the core group alone, which compiles much faster than a clientset.
func connect(kubeconfig string) (*rest.RESTClient, error) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	scheme := runtime.NewScheme()
	if err := errors.Join(err, corev1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	config.APIPath, config.GroupVersion = "/api", &corev1.SchemeGroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.QPS, config.Burst = 50, 100
	return rest.RESTClientFor(config)
}

func run(ctx context.Context, kubeconfig, name string) (err error) {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[string](20*time.Millisecond, 2*time.Second)
	c := &controller{name: name, queue: workqueue.NewTypedRateLimitingQueue(backoff)}
	context.AfterFunc(ctx, c.queue.ShutDown)
	if c.api, err = connect(kubeconfig); err != nil {
		return err
	}
	if c.cluster, err = gpualloc.NewCluster(nil); err != nil {
		return err
	}
	defer c.cluster.Close()
	if c.ports, err = gpualloc.NewHostPorts(nil); err != nil {
		return err
	}
	defer c.ports.Close()

	c.watch(ctx, "nodes", &corev1.Node{})
	c.watch(ctx, "resourcequotas", &corev1.ResourceQuota{})
	c.pods = c.watch(ctx, "pods", &corev1.Pod{})
	if err := c.list(ctx); err != nil {
		return err
	}
	go func() {
		for range time.Tick(5 * time.Second) {
			report(c.cluster.Expire())
			report(c.ports.Expire())
		}
	}()
	log.Print("ready")
	for c.next(ctx) {
	}
	return nil
}

// watch passes one resource's events on, and waits for its informer to start.
func (c *controller) watch(ctx context.Context, resource string, example runtime.Object) cache.Store {
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(c.api, resource, metav1.NamespaceAll, fields.Everything()),
		ObjectType:    example,
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { c.observe(gpualloc.Added, object) },
			UpdateFunc: func(_, object any) { c.observe(gpualloc.Modified, object) },
			DeleteFunc: func(object any) { c.observe(gpualloc.Deleted, object) },
		},
	})
	go informer.RunWithContext(ctx)
	cache.WaitForCacheSync(ctx.Done(), informer.HasSynced)
	return store
}

func (c *controller) observe(change gpualloc.EventType, object any) {
	event := gpualloc.Event{Type: change, Object: object}
	report(c.cluster.Apply(event))
	report(c.ports.Apply(event))
	if pod, ok := object.(*corev1.Pod); ok && c.awaits(pod) {
		c.queue.Add(cache.MetaObjectToName(pod).String())
	}
}

// list makes the followers ready. An informer may start from a stale cache of the API server, which would miss the last
// pods that were bound before a restart; these requests are consistent.
func (c *controller) list(ctx context.Context) error {
	options := &gpualloc.SyncOptions{ListedAt: time.Now()}
	for _, resource := range []string{"nodes", "resourcequotas", "pods"} {
		listing, err := c.api.Get().Resource(resource).DoRaw(ctx)
		if err == nil {
			_, err = c.cluster.Sync(listing, options)
		}
		if err == nil && resource == "pods" {
			_, err = c.ports.Sync(listing, options)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *controller) awaits(pod *corev1.Pod) bool {
	return pod.Spec.SchedulerName == c.name && pod.Spec.NodeName == "" && pod.DeletionTimestamp == nil &&
		len(pod.Spec.SchedulingGates) == 0
}

func (c *controller) next(ctx context.Context) bool {
	key, done := c.queue.Get()
	if done {
		return false
	}
	defer c.queue.Done(key)
	if object, exists, _ := c.pods.GetByKey(key); exists && c.awaits(object.(*corev1.Pod)) {
		err := c.schedule(ctx, object.(*corev1.Pod))
		if err != nil && c.queue.NumRequeues(key) == 0 {
			log.Print(err)
		}
		if err != nil && !errors.Is(err, gpualloc.ErrInvalid) && !errors.Is(err, gpualloc.ErrAlreadyBound) {
			c.queue.AddRateLimited(key)
			return true
		}
	}
	c.queue.Forget(key)
	return true
}

func (c *controller) schedule(ctx context.Context, pod *corev1.Pod) error {
	placement, err := c.cluster.Place(pod, &gpualloc.PlaceOptions{SchedulerChecks: true})
	if err != nil {
		return err
	}
	writes, err := c.cluster.Bind(pod, placement.Node, nil)
	if err != nil {
		return err // Most often ErrTaken: the node is locked until its device plugin has served the last pod.
	}
	var binding corev1.Binding
	if err := json.Unmarshal(writes.Bind.Body, &binding); err != nil {
		return err
	}
	if pod.Labels[hostPortLabel] == "auto" {
		port, err := c.ports.Assign(pod, "")
		if err != nil {
			return errors.Join(err, c.undo(ctx, pod, nil))
		}
		metav1.SetMetaDataAnnotation(&binding.ObjectMeta, portAnnotation, strconv.Itoa(port))
	}

	lockedNode, err := c.patch(ctx, "nodes", writes.Lock)
	if err != nil {
		return errors.Join(err, c.undo(ctx, pod, nil))
	}
	// The node, the devices and the port are stored in one write, so no crash can part them.
	create := c.api.Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("binding")
	if err := create.Body(&binding).Do(ctx).Error(); err != nil {
		return errors.Join(err, c.undo(ctx, pod, lockedNode))
	}
	log.Printf("bound %s/%s to %s", pod.Namespace, pod.Name, placement.Node)
	report(c.patch(ctx, "pods", writes.Label))
	return nil
}

// undo gives back what a failed attempt took, unless the pod turns out to be bound, as after a lost answer.
func (c *controller) undo(ctx context.Context, pod *corev1.Pod, lockedNode []byte) error {
	stored := &corev1.Pod{}
	if err := c.api.Get().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).Do(ctx).Into(stored); err != nil {
		return err // The reservations and the lock expire by themselves.
	}
	if stored.Spec.NodeName != "" {
		c.observe(gpualloc.Modified, stored)
		return nil
	}
	report(c.cluster.Cancel(gpualloc.Owner{Namespace: pod.Namespace, Name: pod.Name, UID: string(pod.UID)}))
	report(c.ports.Cancel(pod))
	if lockedNode == nil {
		return nil
	}
	unlock, err := c.cluster.Unlock(pod, lockedNode)
	report(c.patch(ctx, "nodes", unlock))
	return err
}

// patch makes a write, if there is one, and returns the object as it then is.
func (c *controller) patch(ctx context.Context, resource string, write *gpualloc.Action) ([]byte, error) {
	if write == nil {
		return nil, nil
	}
	return c.api.Patch(types.MergePatchType).NamespaceIfScoped(write.Namespace, write.Namespace != "").
		Resource(resource).Name(write.Name).Body([]byte(write.Body)).DoRaw(ctx)
}

func report[T any](_ T, err error) {
	if err != nil {
		log.Print(err)
	}
}
