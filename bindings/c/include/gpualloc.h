/* gpualloc's C interface. Link with `pkg-config --cflags --libs gpualloc`, or `gpualloc-static`.
 *
 * - Every call returns a gpualloc_result, and one that fails has changed nothing.
 * - Objects, options and answers are JSON in UTF-8. A comment says `-> shape` for the result's `json`, and `=> what`
 *   for its `number`. The keys of answers are the members of the C++ type that is named. `options` may be empty; an
 *   unknown key is an error.
 * - Times are Unix nanoseconds, and durations nanoseconds. The library reads no clock.
 * - Threads may share a handle. The library keeps no pointer that it is given, and starts no thread.
 */
#ifndef GPUALLOC_H
#define GPUALLOC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* Of this header. Version 1.2.3 is 10203. */
#define GPUALLOC_C_VERSION 100

/* The deadline of a holding that lasts until it is released. */
#define GPUALLOC_NEVER INT64_MAX

typedef enum gpualloc_status {
  GPUALLOC_OK = 0,
  GPUALLOC_REFUSED = 1, /* A valid call that cannot be granted -> {reason, message, wanted, free} */
  GPUALLOC_INVALID = 2, /* Bad input -> {message, object, field} */
  GPUALLOC_FAILED = 3   /* No memory, or a fault of the library -> {message}, or null. Free the handle. */
} gpualloc_status;

typedef struct gpualloc_result {
  gpualloc_status status;
  int64_t number; /* A port, an index, a count, or 1 for true. */
  char* json;     /* Null, or text that ends in a NUL, to be given to gpualloc_free. */
  size_t size;    /* Of that text, without the NUL. */
} gpualloc_result;

/* Text that need not end in a NUL. `data` may be null if `size` is 0. */
typedef struct gpualloc_text {
  const char* data;
  size_t size;
} gpualloc_text;

/* Who holds something. `uid` is empty until it is known. */
typedef struct gpualloc_owner {
  gpualloc_text ns, name, uid;
} gpualloc_owner;

/* What a function whose name ends in `_new` puts into `*made`; null after a failure. The name of each parameter says
 * which kind it takes. Another kind, or null, is GPUALLOC_INVALID. */
typedef struct gpualloc_handle gpualloc_handle;

/* A C string, or null, as text. */
static inline gpualloc_text gpualloc_str(const char* string) {
  const gpualloc_text text = {string, string ? strlen(string) : 0};
  return text;
}

/* Of the library that is linked. */
int gpualloc_version(void);

/* Frees a result's `json` or a handle, once no call is using it. Null is ignored. Handles may be freed in any order. */
void gpualloc_free(void* json_or_handle);

/* What is wrong in what a follower, a snapshot, ports or locks were given -> [Finding] */
gpualloc_result gpualloc_findings(gpualloc_handle* handle);

/* ---- Ports. An empty `node` means the cluster level. ---- */

/* {node_range, cluster_range, excluded}. A range is "40000-41999" or "off". */
gpualloc_result gpualloc_ports_new(gpualloc_text options, gpualloc_handle** made);
/* => the lowest free port, or the one that the owner has */
gpualloc_result gpualloc_ports_assign(gpualloc_handle* ports, gpualloc_owner owner, gpualloc_text node,
                                      int64_t deadline);
/* All or none -> [port] */
gpualloc_result gpualloc_ports_assign_many(gpualloc_handle* ports, gpualloc_owner owner, gpualloc_text node,
                                           int64_t count, bool consecutive, int64_t deadline);
/* Reserves the given port. */
gpualloc_result gpualloc_ports_take(gpualloc_handle* ports, gpualloc_owner owner, gpualloc_text node, int64_t port,
                                    int64_t deadline);
/* A stored object shows the owner's reservations; one shows this port. */
gpualloc_result gpualloc_ports_confirm(gpualloc_handle* ports, gpualloc_owner owner);
gpualloc_result gpualloc_ports_restore(gpualloc_handle* ports, gpualloc_owner owner, gpualloc_text node, int64_t port);
/* Free all the owner's ports; one; its reservations => whether anything was freed */
gpualloc_result gpualloc_ports_release(gpualloc_handle* ports, gpualloc_owner owner);
gpualloc_result gpualloc_ports_release_one(gpualloc_handle* ports, gpualloc_owner owner, gpualloc_text node,
                                           int64_t port);
gpualloc_result gpualloc_ports_cancel(gpualloc_handle* ports, gpualloc_owner owner);
/* Frees what is overdue -> [{namespace, name, uid}] */
gpualloc_result gpualloc_ports_expire(gpualloc_handle* ports, int64_t now);
/* These three also take host ports. -> the owners that lost a port; -> [PortHolding]; => the count */
gpualloc_result gpualloc_ports_drop_node(gpualloc_handle* ports, gpualloc_text node);
gpualloc_result gpualloc_ports_holdings(gpualloc_handle* ports);
gpualloc_result gpualloc_ports_free_count(gpualloc_handle* ports, gpualloc_text node);

/* ---- Ring indices, and their locks. Handovers are [IndexLock]: the waiters that now hold one. ---- */

gpualloc_result gpualloc_ring_new(int64_t size, gpualloc_handle** made);
/* => 1, 2, ... size, 1, ... */
gpualloc_result gpualloc_ring_next(gpualloc_handle* ring);
gpualloc_result gpualloc_ring_reset(gpualloc_handle* ring);

gpualloc_result gpualloc_locks_new(int64_t size, gpualloc_handle** made);
/* Takes the lock or joins its queue => whether the owner holds it -> handovers */
gpualloc_result gpualloc_locks_occupy(gpualloc_handle* locks, gpualloc_owner owner, gpualloc_text node, int64_t index,
                                      int64_t deadline);
gpualloc_result gpualloc_locks_confirm(gpualloc_handle* locks, gpualloc_owner owner);
/* -> handovers */
gpualloc_result gpualloc_locks_restore(gpualloc_handle* locks, gpualloc_owner owner, gpualloc_text node, int64_t index);
gpualloc_result gpualloc_locks_release(gpualloc_handle* locks, gpualloc_owner owner);
gpualloc_result gpualloc_locks_expire(gpualloc_handle* locks, int64_t now);
/* These two also take indices. -> [IndexLock]; -> [owner], the longest waiter first */
gpualloc_result gpualloc_locks_holdings(gpualloc_handle* locks);
gpualloc_result gpualloc_locks_waiters(gpualloc_handle* locks, gpualloc_text node, int64_t index);

/* ---- IP plans. A range is {startIP, endIP}. ---- */

/* Shares an IpLayout among `clusters`, [{name, ranges, draining}]
 * -> {cluster: {ranges, exclusions, blocks, capacity, findings}} */
gpualloc_result gpualloc_ip_allocate(gpualloc_text layout, gpualloc_text clusters, bool relocate);
/* Plans a DPUServiceIPAM for `clusters`, ["namespace/name"]. {relocate, draining, pools: {cluster: [pool]}}
 * -> {allocations, committed, recordable, free_blocks, findings,
 *     clusters: {cluster: {exclusions, pool, blocks, capacity}}} */
gpualloc_result gpualloc_ipam_plan(gpualloc_text object, gpualloc_text clusters, gpualloc_text options);
/* Checks one, as an update of `previous` unless that is empty. */
gpualloc_result gpualloc_ipam_validate(gpualloc_text object, gpualloc_text previous);

/* ---- Device matching alone. ---- */

/* How a pod fares on one Node beside `pods`, a listing, which may be empty. `config` is a cluster's -> NodeReport */
gpualloc_result gpualloc_fit(gpualloc_text pod, gpualloc_text node, gpualloc_text pods, gpualloc_text config,
                             int64_t now);

/* ---- Followers: a cluster, a DRA allocator, host ports, indices and a GPU allocator. ---- */

/* A complete listing, with {kinds, listed_at}; a watch event; the passing of time -> [Action], the writes now due */
gpualloc_result gpualloc_sync(gpualloc_handle* follower, gpualloc_text objects, gpualloc_text options, int64_t now);
gpualloc_result gpualloc_apply(gpualloc_handle* follower, gpualloc_text event, int64_t now);
gpualloc_result gpualloc_expire(gpualloc_handle* follower, int64_t now);
/* => whether it leads, and has the listings that it needs */
gpualloc_result gpualloc_ready(gpualloc_handle* follower);
gpualloc_result gpualloc_set_leader(gpualloc_handle* follower, bool leader);
/* For a cluster, host ports and indices. {dry_run, operation} -> {allowed, message, reason, pod, patch, merge_patch} */
gpualloc_result gpualloc_admit(gpualloc_handle* follower, gpualloc_text pod, gpualloc_text options, int64_t now);
/* Passes an AdmissionReview through `count` of those -> the AdmissionReview to send back */
gpualloc_result gpualloc_review(gpualloc_handle* const* chain, size_t count, gpualloc_text request, int64_t now);

/* ---- Cluster. ---- */

/* `config` is HAMi's device configuration, laid over the defaults; it may be empty. {strategy, warn_of_unknown_keys}
 * -> [Finding], those warnings */
gpualloc_result gpualloc_cluster_new(gpualloc_text config, gpualloc_text options, gpualloc_handle** made);
/* {nodes, scheduler_checks} -> Placement; for an array of pods, all or none -> [Placement] */
gpualloc_result gpualloc_cluster_place(gpualloc_handle* cluster, gpualloc_text pod, gpualloc_text options, int64_t now);
gpualloc_result gpualloc_cluster_place_group(gpualloc_handle* cluster, gpualloc_text pods, gpualloc_text options,
                                             int64_t now);
/* => whether the pod had a reservation */
gpualloc_result gpualloc_cluster_cancel(gpualloc_handle* cluster, gpualloc_owner pod);
/* {scheduler_checks} -> Binding */
gpualloc_result gpualloc_cluster_bind(gpualloc_handle* cluster, gpualloc_text pod, gpualloc_text node_name,
                                      gpualloc_text options, int64_t now);
/* After a failed bind -> the Action that releases the node's lock, or null */
gpualloc_result gpualloc_cluster_unlock(gpualloc_handle* cluster, gpualloc_text pod, gpualloc_text node);

/* A `question` is {nodes, without, admit, scheduler_checks}, or empty. -> Report; Capacity; and for an array of
 * manifests, {prospect, message, unchecked, templates: [{report, replicas, room, together}]}; [Capacity] */
gpualloc_result gpualloc_cluster_explain(gpualloc_handle* cluster, gpualloc_text pod, gpualloc_text question);
gpualloc_result gpualloc_cluster_capacity(gpualloc_handle* cluster, gpualloc_text pod, gpualloc_text question);
gpualloc_result gpualloc_cluster_explain_all(gpualloc_handle* cluster, gpualloc_text manifests, gpualloc_text question);
gpualloc_result gpualloc_cluster_capacity_all(gpualloc_handle* cluster, gpualloc_text manifests,
                                              gpualloc_text question);
/* An empty namespace or label selector means all. -> Pending; {nodes, namespaces, unchecked}; Sizing */
gpualloc_result gpualloc_cluster_pending(gpualloc_handle* cluster, gpualloc_text ns, gpualloc_text selector);
gpualloc_result gpualloc_cluster_usage(gpualloc_handle* cluster, gpualloc_text selector);
gpualloc_result gpualloc_cluster_size(gpualloc_handle* cluster, gpualloc_text like_node, gpualloc_text ns);

/* Each -> RoomPlan, with its `pod` and each step's `uid`. `movable` is {local_data, system_pods}, or empty. `nodes` is
 * [name], and `goal` the word `nodes` or `devices`. */
gpualloc_result gpualloc_cluster_plan_preemption(gpualloc_handle* cluster, gpualloc_text pod, gpualloc_text question);
gpualloc_result gpualloc_cluster_plan_moves(gpualloc_handle* cluster, gpualloc_text pod, int64_t budget,
                                            gpualloc_text movable, gpualloc_text question);
gpualloc_result gpualloc_cluster_plan_fix(gpualloc_handle* cluster, gpualloc_text pod, int64_t budget,
                                          gpualloc_text movable, gpualloc_text question);
gpualloc_result gpualloc_cluster_plan_drain(gpualloc_handle* cluster, gpualloc_text nodes, int64_t budget,
                                            gpualloc_text movable);
gpualloc_result gpualloc_cluster_plan_consolidation(gpualloc_handle* cluster, gpualloc_text goal, int64_t budget,
                                                    gpualloc_text movable);
/* Keeps such a plan's room -> [Action], the evictions now due; gives it up => whether it was held */
gpualloc_result gpualloc_cluster_hold(gpualloc_handle* cluster, gpualloc_text plan, int64_t span, int64_t now);
gpualloc_result gpualloc_cluster_release(gpualloc_handle* cluster, gpualloc_text plan);

/* ---- Scenario: a cluster as it would be. Once the cluster has changed, every call is GPUALLOC_INVALID. ---- */

/* Of a cluster, or a copy of a scenario. */
gpualloc_result gpualloc_scenario_new(gpualloc_handle* base, gpualloc_handle** made);
gpualloc_result gpualloc_scenario_remove(gpualloc_handle* scenario, gpualloc_owner pod);
gpualloc_result gpualloc_scenario_close(gpualloc_handle* scenario, gpualloc_text node_name);
/* {nodes} -> Placement, without annotations; Report; Capacity */
gpualloc_result gpualloc_scenario_place(gpualloc_handle* scenario, gpualloc_text pod, gpualloc_text options);
gpualloc_result gpualloc_scenario_explain(gpualloc_handle* scenario, gpualloc_text pod, gpualloc_text options);
gpualloc_result gpualloc_scenario_capacity(gpualloc_handle* scenario, gpualloc_text pod, gpualloc_text options);

/* ---- Extender: kube-scheduler's request in, the response out. A malformed request is answered, not an error. ---- */

/* {winner_only, fence} -> [resource], to list in the scheduler's managedResources */
gpualloc_result gpualloc_extender_new(gpualloc_handle* cluster, gpualloc_text options, gpualloc_handle** made);
/* Unless `news` is null, `*news` becomes null or the text {events, lacks_room}, for gpualloc_free. */
gpualloc_result gpualloc_extender_filter(gpualloc_handle* extender, gpualloc_text request, int64_t now, char** news);
gpualloc_result gpualloc_extender_prioritize(gpualloc_handle* extender, gpualloc_text request);
gpualloc_result gpualloc_extender_preempt(gpualloc_handle* extender, gpualloc_text request);
/* -> BindAnswer */
gpualloc_result gpualloc_extender_bind(gpualloc_handle* extender, gpualloc_text request, int64_t now);
/* After a Binding that has failed -> the Action that releases the lock on that Node, or null */
gpualloc_result gpualloc_extender_abandon(gpualloc_handle* extender, gpualloc_text request, gpualloc_text node);

/* ---- Dynamic Resource Allocation. `claims` is an array: all those of one pod. ---- */

/* Whether a CEL expression selects an entry of a ResourceSlice's `devices` => that */
gpualloc_result gpualloc_dra_matches(gpualloc_text expression, gpualloc_text driver, gpualloc_text device);
/* {first_fit, budget, reservation} */
gpualloc_result gpualloc_dra_new(gpualloc_text options, gpualloc_handle** made);
/* -> Verdict; {node: {result, score}} */
gpualloc_result gpualloc_dra_explain(gpualloc_handle* dra, gpualloc_text claims, gpualloc_text node_name);
gpualloc_result gpualloc_dra_survey(gpualloc_handle* dra, gpualloc_text claims);
/* The writes put `pod`, unless it is all empty, into `reservedFor` -> Reservation */
gpualloc_result gpualloc_dra_allocate(gpualloc_handle* dra, gpualloc_text claims, gpualloc_text node_name,
                                      gpualloc_owner pod, int64_t now);
/* => whether the claim had a reservation */
gpualloc_result gpualloc_dra_cancel(gpualloc_handle* dra, gpualloc_owner claim);

/* ---- TensorFusion's followers. An empty `node_name` means the cluster level, or the pod's own node. ---- */

/* {node_range, cluster_range, excluded, domain, reservation}. As in that operator's flags, a range excludes its end. */
gpualloc_result gpualloc_host_ports_new(gpualloc_text options, gpualloc_handle** made);
/* => the port */
gpualloc_result gpualloc_host_ports_assign(gpualloc_handle* host_ports, gpualloc_text pod, gpualloc_text node_name,
                                           int64_t now);
/* The leader's side of a forwarded admission => the port */
gpualloc_result gpualloc_host_ports_assign_forwarded(gpualloc_handle* host_ports, gpualloc_text pod_name, int64_t now);
/* Free the pod's reservations; all its ports => whether anything was freed */
gpualloc_result gpualloc_host_ports_cancel(gpualloc_handle* host_ports, gpualloc_text pod);
gpualloc_result gpualloc_host_ports_release(gpualloc_handle* host_ports, gpualloc_text pod);

/* {domain} */
gpualloc_result gpualloc_indices_new(gpualloc_text options, gpualloc_handle** made);
/* => the index; => whether the pod holds the lock on its index; -> [Action], the handovers */
gpualloc_result gpualloc_indices_next(gpualloc_handle* indices);
gpualloc_result gpualloc_indices_occupy(gpualloc_handle* indices, gpualloc_text pod, gpualloc_text node_name,
                                        int64_t now);
gpualloc_result gpualloc_indices_release(gpualloc_handle* indices, gpualloc_text pod);

/* The other side, for host ports or indices: gpualloc_admit with the number that the leader answered. */
gpualloc_result gpualloc_admit_forwarded(gpualloc_handle* follower, gpualloc_text pod, int64_t number);

/* {domain, max_workers_per_node, reservation, legacy_status} */
gpualloc_result gpualloc_gpus_new(gpualloc_text options, gpualloc_handle** made);
/* {nodes} -> GpuPlacement; {node: {fits, score, reasons, message}} */
gpualloc_result gpualloc_gpus_place(gpualloc_handle* gpus, gpualloc_text pod, gpualloc_text options, int64_t now);
gpualloc_result gpualloc_gpus_explain(gpualloc_handle* gpus, gpualloc_text pod, gpualloc_text options);
/* => whether the pod had a reservation */
gpualloc_result gpualloc_gpus_cancel(gpualloc_handle* gpus, gpualloc_text pod);

/* ---- Planners. An empty `cluster_name` means the controller's own. ---- */

gpualloc_result gpualloc_snapshot_new(gpualloc_handle** made);
/* `kinds` is [kind], or empty. */
gpualloc_result gpualloc_snapshot_sync(gpualloc_handle* snapshot, gpualloc_text objects, gpualloc_text kinds,
                                       gpualloc_text cluster_name);
gpualloc_result gpualloc_snapshot_apply(gpualloc_handle* snapshot, gpualloc_text event, gpualloc_text cluster_name);
gpualloc_result gpualloc_snapshot_mark_unreachable(gpualloc_handle* snapshot, gpualloc_text cluster_name,
                                                   gpualloc_text why);
gpualloc_result gpualloc_snapshot_forget(gpualloc_handle* snapshot, gpualloc_text cluster_name);

/* -> {tensor_fusion: [name], dpf: [name]} */
gpualloc_result gpualloc_planner_names(void);
/* {domain, options}: TensorFusion's domain, and the planner's own options -> {name, kind, watches, options} */
gpualloc_result gpualloc_planner_new(gpualloc_text name, gpualloc_text options, gpualloc_handle** made);
/* `previous` is the object's last plan, if all its actions succeeded; else empty -> Plan */
gpualloc_result gpualloc_planner_plan(gpualloc_handle* planner, gpualloc_handle* snapshot, gpualloc_text object,
                                      gpualloc_text previous, int64_t now);
/* The objects to plan again after a watch event -> [{namespace, name}] */
gpualloc_result gpualloc_planner_affected(gpualloc_handle* planner, gpualloc_handle* snapshot, gpualloc_text event,
                                          gpualloc_text cluster_name);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
