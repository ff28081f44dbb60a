/* Every function of the C interface: first with each argument spoilt in each way, and then as it should be called.
 * The sanitizers see overruns and leaks, since every argument is a block of its exact size. */

#include <gpualloc.h>
#include <stdio.h>
#include <stdlib.h>

enum { WAYS = 7, ODD_SHAPE = WAYS - 1, MOST_ARGUMENTS = 16 };

static const int64_t now = 1767225600000000000;
static int failures;
static int argument;    /* How many of this call's arguments have been made. */
static int target, way; /* Which to spoil, and how. */
static bool spoilt;     /* That argument exists, and can be spoilt in that way. */
static char* lent[MOST_ARGUMENTS];
static int lent_count;
static gpualloc_handle* made;
static gpualloc_handle* stranger; /* Of a kind that the call does not take. */
static char* last;                /* The last answer. */

static gpualloc_text lend(const char* bytes, size_t size) {
  char* const copy = lent[lent_count++] = malloc(size == 0 ? 1 : size);
  const gpualloc_text text = {copy, size};
  if (copy == NULL) abort();
  memcpy(copy, bytes, size); /* NOLINT(bugprone-not-null-terminated-result) */
  return text;
}

static bool spoils(int ways) {
  const bool is_target = argument++ == target && way < ways;
  spoilt = spoilt || is_target;
  return is_target;
}

static gpualloc_text name(const char* text) {
  const gpualloc_text null = {NULL, 3};
  if (!spoils(2)) return lend(text, strlen(text));
  return way == 0 ? null : lend("n\xC3(", 3);
}

/* With ' for ". */
static gpualloc_text json(const char* text) {
  const gpualloc_text null = {NULL, 3};
  char deep[600];
  if (!spoils(WAYS)) {
    const gpualloc_text whole = lend(text, strlen(text));
    char* const letters = lent[lent_count - 1];
    for (size_t at = 0; at < whole.size; ++at) letters[at] = (char)(letters[at] == '\'' ? '"' : letters[at]);
    return whole;
  }
  memset(deep, '[', sizeof deep / 2);
  memset(deep + sizeof deep / 2, ']', sizeof deep / 2);
  switch (way) {
    case 0: return null;
    case 1: return lend("{\"unread\":\"\xFF\"}", 14);
    case 2: return lend("{\"metadata\":{\"na", 16);
    case 3: return lend("{} x", 4);
    case 4: return lend("{}\0{", 4);
    case 5: return lend(deep, sizeof deep);
    default: return lend("42", 2);
  }
}

static gpualloc_handle* the(gpualloc_handle* handle) { return !spoils(2) ? handle : way == 0 ? NULL : stranger; }
static gpualloc_handle** out(void) { return spoils(1) ? NULL : &made; }
static int64_t at(int64_t time) { return spoils(1) ? -1 : time; }

static gpualloc_owner owner(const char* pod) {
  gpualloc_owner result;
  result.ns = name("ml");
  result.name = name(pod);
  result.uid = name(pod);
  return result;
}

static void start(int spoilt_argument, int spoilt_way) {
  argument = 0;
  target = spoilt_argument;
  way = spoilt_way;
  spoilt = false;
  made = NULL;
}

static void finish(gpualloc_result result, bool is_right, int line) {
  if (!is_right || (result.json != NULL && strlen(result.json) != result.size)) {
    ++failures;
    fprintf(stderr, "line %d, argument %d, way %d: status %d, number %ld: %s\n", line, target, way, (int)result.status,
            (long)result.number, result.json == NULL ? "no text" : result.json);
  }
  while (lent_count > 0) free(lent[--lent_count]);
}

static bool says(gpualloc_result result, const char* part) {
  return part[0] == '\0' || (result.json != NULL && strstr(result.json, part) != NULL);
}

/* A value of another shape may be judged instead of refused, and an extender answers what it cannot read. */
static void check_spoilt(gpualloc_result result, bool is_answered, int line) {
  const bool may_pass = way == ODD_SHAPE || (is_answered && way > 0);
  const bool is_invalid = result.status == GPUALLOC_INVALID && says(result, "\"message\":\"") && made == NULL;
  finish(result, is_invalid || (may_pass && result.status == GPUALLOC_OK), line);
  gpualloc_free(result.json);
  gpualloc_free(made);
}

static void check(gpualloc_result result, gpualloc_status status, int64_t number, const char* part, int line) {
  finish(result, result.status == status && result.number == number && says(result, part), line);
  gpualloc_free(last);
  last = result.json;
}

/* A pass over the arguments alone tells whether there is anything to spoil, so that the right call is made once. */
#define SWEEP(is_answered, function, arguments, status, number, part) \
  for (int trial = 0; trial <= MOST_ARGUMENTS * WAYS; ++trial) {      \
    start(trial / WAYS, trial % WAYS);                                \
    COUNT arguments;                                                  \
    while (lent_count > 0) free(lent[--lent_count]);                  \
    if (!spoilt && trial < MOST_ARGUMENTS * WAYS) continue;           \
    start(trial / WAYS, trial % WAYS);                                \
    const gpualloc_result result = function arguments;                \
    if (spoilt) check_spoilt(result, is_answered, __LINE__);          \
    if (!spoilt) check(result, status, number, part, __LINE__);       \
  }
#define COUNT(...) ignore(0, __VA_ARGS__)
static void ignore(int first, ...) { (void)first; }

#define ANSWERS(function, arguments, part) SWEEP(false, function, arguments, GPUALLOC_OK, 0, part)
#define RESPONDS(function, arguments, part) SWEEP(true, function, arguments, GPUALLOC_OK, 0, part)
#define GIVES(function, arguments, number) SWEEP(false, function, arguments, GPUALLOC_OK, number, "")
#define REFUSES(function, arguments, reason) SWEEP(false, function, arguments, GPUALLOC_REFUSED, 0, reason)
#define REJECTS(function, arguments, part) SWEEP(false, function, arguments, GPUALLOC_INVALID, 0, part)
#define MAKES(variable, function, arguments) \
  ANSWERS(function, arguments, "")           \
  gpualloc_handle* const variable = made

#define NODE(name)                                                                                    \
  "{'kind':'Node','metadata':{'name':'" name "','annotations':{'hami.io/node-nvidia-register':'" name \
  "-0,10,16000,100,NVIDIA-T4,0,true:'}},'status':{'allocatable':{'pods':'9','nvidia.com/gpu':'10'}}}"
#define ASKS(memory)                                                                                                  \
  "'schedulerName':'hami-scheduler','containers':[{'name':'c','resources':{'limits':{'nvidia.com/gpu':1,'nvidia.com/" \
  "gpumem':" memory "}}}]"
#define POD(name, memory)                                                     \
  "{'kind':'Pod','metadata':{'namespace':'ml','name':'" name "','uid':'" name \
  "'},'spec':{'priority':5," ASKS(memory) "}}"
#define RUNNING(node)                                                                                          \
  "{'kind':'Pod','metadata':{'namespace':'ml','name':'on-" node "','uid':'on-" node                            \
  "','ownerReferences':[{'apiVersion':'apps/v1','kind':'ReplicaSet','name':'r','uid':'r','controller':true}]," \
  "'annotations':{'hami.io/vgpu-node':'" node "','hami.io/vgpu-devices-allocated':'" node                      \
  "-0,NVIDIA,6000,0:;'}},"                                                                                     \
  "'spec':{'nodeName':'" node "'," ASKS("6000") "},'status':{'phase':'Running'}}"
#define SMALL POD("small", "1000")
#define LARGE POD("large", "15000")
#define IPAM                                                                                                     \
  "{'apiVersion':'svc.dpu.nvidia.com/v1alpha1','kind':'DPUServiceIPAM','metadata':{'namespace':'d','name':'p'}," \
  "'spec':{'subnet':{'subnet':'10.0.0.0/24','gateway':'10.0.0.1','perNodeIPCount':10,'blocksPerDPUCluster':2}}}"

static void ports_and_indices(void) {
  MAKES(ports, gpualloc_ports_new, (json("{'node_range':'100-109','excluded':[100]}"), out()));
  REJECTS(gpualloc_ports_new, (json("{'node_rnage':'100-109'}"), out()), "node_rnage");
  GIVES(gpualloc_ports_assign, (the(ports), owner("a"), name("n1"), at(GPUALLOC_NEVER)), 101);
  GIVES(gpualloc_ports_assign, (the(ports), owner("\xC3\xA9t\xC3\xA9"), name(""), at(now)), 42000);
  ANSWERS(gpualloc_ports_assign_many, (the(ports), owner("b"), name("n1"), 2, true, at(now)), "[102,103]");
  REFUSES(gpualloc_ports_assign_many, (the(ports), owner("c"), name("n1"), 7, false, at(now)), "\"free\":6");
  REFUSES(gpualloc_ports_take, (the(ports), owner("c"), name("n1"), 101, at(now)), "\"reason\":\"taken\"");
  REJECTS(gpualloc_ports_take, (the(ports), owner("c"), name("n1"), 65536 + 105, at(now)), "65641");
  GIVES(gpualloc_ports_confirm, (the(ports), owner("b")), 0);
  GIVES(gpualloc_ports_restore, (the(ports), owner("c"), name("n1"), 101), 0);
  ANSWERS(gpualloc_findings, (the(ports)), "duplicate");
  GIVES(gpualloc_ports_release_one, (the(ports), owner("b"), name("n1"), 102), 1);
  GIVES(gpualloc_ports_release, (the(ports), owner("c")), 1);
  GIVES(gpualloc_ports_cancel, (the(ports), owner("a")), 1);
  ANSWERS(gpualloc_ports_expire, (the(ports), at(now)), "\xC3\xA9t\xC3\xA9");
  ANSWERS(gpualloc_ports_holdings, (the(ports)), "\"port\":103,\"stage\":\"confirmed\"");
  GIVES(gpualloc_ports_free_count, (the(ports), name("n1")), 8);
  ANSWERS(gpualloc_ports_drop_node, (the(ports), name("n1")), "\"name\":\"b\"");

  gpualloc_handle* const ring = stranger;
  stranger = ports;
  REJECTS(gpualloc_ring_new, (0, out()), "size");
  GIVES(gpualloc_ring_next, (the(ring)), 1);
  GIVES(gpualloc_ring_reset, (the(ring)), 0);
  GIVES(gpualloc_ring_next, (the(ring)), 1);
  stranger = ring;
  gpualloc_free(ports);

  MAKES(locks, gpualloc_locks_new, (4, out()));
  GIVES(gpualloc_locks_occupy, (the(locks), owner("a"), name("n1"), 1, at(now)), 1);
  GIVES(gpualloc_locks_occupy, (the(locks), owner("b"), name("n1"), 1, at(GPUALLOC_NEVER)), 0);
  REFUSES(gpualloc_locks_confirm, (the(locks), owner("b")), "not-held");
  ANSWERS(gpualloc_locks_waiters, (the(locks), name("n1"), 1), "\"name\":\"b\"");
  ANSWERS(gpualloc_locks_expire, (the(locks), at(now)), "\"name\":\"b\"");
  ANSWERS(gpualloc_locks_restore, (the(locks), owner("c"), name("n1"), 2), "[]");
  ANSWERS(gpualloc_locks_release, (the(locks), owner("b")), "[]");
  ANSWERS(gpualloc_locks_holdings, (the(locks)), "[{\"index\":2");
  gpualloc_free(locks);
}

static void addresses(void) {
  const char* const layout = "{'space':'10.0.0.0/24','block_size':10,'quota':2}";
  ANSWERS(gpualloc_ip_allocate, (json(layout), json("[{'name':'a'},{'name':'b'}]"), false), "\"endIP\":\"10.0.0.40\"");
  REFUSES(gpualloc_ip_allocate,
          (json("{'space':'10.0.0.0/24','block_size':10}"), json("[{'name':'a'},{'name':'b'}]"), false),
          "quota-required");
  ANSWERS(gpualloc_ipam_plan, (json(IPAM), json("['d/a']"), json("{'relocate':true}")), "\"kind\":\"IPPool\"");
  GIVES(gpualloc_ipam_validate, (json(IPAM), json(IPAM)), 0);

  MAKES(snapshot, gpualloc_snapshot_new, (out()));
  MAKES(planner, gpualloc_planner_new, (name("DPUServiceIPAM"), json("{'options':{'relocate':true}}"), out()));
  const char* const event = "{'type':'ADDED','object':" IPAM "}";
  GIVES(gpualloc_snapshot_sync, (the(snapshot), json("[]"), json(""), name("")), 0);
  GIVES(gpualloc_snapshot_apply, (the(snapshot), json(event), name("")), 0);
  GIVES(gpualloc_snapshot_mark_unreachable, (the(snapshot), name("d/a"), name("no route")), 0);
  GIVES(gpualloc_snapshot_forget, (the(snapshot), name("d/a")), 0);
  ANSWERS(gpualloc_planner_plan, (the(planner), the(snapshot), json(IPAM), json(""), at(now)), "finalizers");
  ANSWERS(gpualloc_planner_affected, (the(planner), the(snapshot), json(event), name("")), "\"name\":\"p\"");
  start(-1, 0);
  check(gpualloc_planner_names(), GPUALLOC_OK, 0, "\"dpf\":[", __LINE__);
  gpualloc_free(snapshot);
  gpualloc_free(planner);
}

static gpualloc_handle* half_full_cluster(void) {
  MAKES(cluster, gpualloc_cluster_new, (json(""), json("{'strategy':'hami'}"), out()));
  REFUSES(gpualloc_cluster_place, (the(cluster), json(SMALL), json(""), at(now)), "not-ready");
  const char* const objects = "[" NODE("n1") "," NODE("n2") "," RUNNING("n1") "]";
  ANSWERS(gpualloc_sync, (the(cluster), json(objects), json("{'listed_at':1}"), at(now)), "Requesting_");
  ANSWERS(gpualloc_apply, (the(cluster), json("{'type':'ADDED','object':" RUNNING("n2") "}"), at(now)), "[]");
  return cluster;
}

static void placing_and_asking(gpualloc_handle* cluster) {
  ANSWERS(gpualloc_fit, (json(LARGE), json(NODE("n1")), json(RUNNING("n1")), json(""), at(now)),
          "CardInsufficientMemory");
  GIVES(gpualloc_set_leader, (the(cluster), true), 0);
  GIVES(gpualloc_ready, (the(cluster)), 1);
  ANSWERS(gpualloc_expire, (the(cluster), at(now)), "Requesting_");
  ANSWERS(gpualloc_admit, (the(cluster), json(SMALL), json("{'dry_run':true}"), at(now)), "\"allowed\":true");
  ANSWERS(gpualloc_cluster_place, (the(cluster), json(SMALL), json("{'nodes':['n2']}"), at(now)), "n2-0,NVIDIA,1000");
  REFUSES(gpualloc_cluster_place, (the(cluster), json(LARGE), json("{'scheduler_checks':true}"), at(now)), "no-fit");
  ANSWERS(gpualloc_cluster_place_group, (the(cluster), json("[" SMALL "]"), json(""), at(now)), "\"node\":\"n1\"");
  ANSWERS(gpualloc_cluster_bind, (the(cluster), json(SMALL), name("n1"), json(""), at(now)), "\"kind\":\"Binding\"");
  ANSWERS(gpualloc_cluster_unlock, (the(cluster), json(SMALL), json(NODE("n1"))), "null");
  GIVES(gpualloc_cluster_cancel, (the(cluster), owner("small")), 1);
  ANSWERS(gpualloc_cluster_explain, (the(cluster), json(LARGE), json("{'without':['n2']}")), "not-now");
  ANSWERS(gpualloc_cluster_capacity, (the(cluster), json(POD("p", "5000")), json("")), "\"count\":4");
  ANSWERS(gpualloc_cluster_explain_all, (the(cluster), json("[" SMALL "]"), json("")), "\"replicas\":1");
  ANSWERS(gpualloc_cluster_capacity_all, (the(cluster), json("[" LARGE "]"), json("")), "[{\"count\":0");
  ANSWERS(gpualloc_cluster_pending, (the(cluster), name("ml"), name("")), "\"groups\":[]");
  ANSWERS(gpualloc_cluster_usage, (the(cluster), name("")), "\"memory\":12000");
  ANSWERS(gpualloc_cluster_size, (the(cluster), name("n1"), name("")), "\"nodes\":0");
}

static void making_room(gpualloc_handle* cluster) {
  MAKES(scenario, gpualloc_scenario_new, (the(cluster), out()));
  GIVES(gpualloc_scenario_remove, (the(scenario), owner("on-n1")), 0);
  MAKES(branch, gpualloc_scenario_new, (the(scenario), out()));
  GIVES(gpualloc_scenario_close, (the(scenario), name("n1")), 0);
  ANSWERS(gpualloc_scenario_capacity, (the(scenario), json(LARGE), json("")), "{\"count\":0");
  gpualloc_free(scenario);
  ANSWERS(gpualloc_scenario_explain, (the(branch), json(LARGE), json("")), "\"best\":[\"n1\"]");
  ANSWERS(gpualloc_scenario_place, (the(branch), json(LARGE), json("")), "\"node\":\"n1\"");
  gpualloc_free(branch);

  ANSWERS(gpualloc_cluster_plan_preemption, (the(cluster), json(LARGE), json("")), "\"verb\":\"evict\"");
  ANSWERS(gpualloc_cluster_plan_fix, (the(cluster), json(LARGE), 2, json(""), json("")), "\"verb\":\"move\"");
  ANSWERS(gpualloc_cluster_plan_drain, (the(cluster), json("['n1']"), 0, json("")), "\"source\":\"n1\"");
  ANSWERS(gpualloc_cluster_plan_consolidation, (the(cluster), name("nodes"), 2, json("")), "\"freed\":[\"n");
  ANSWERS(gpualloc_cluster_plan_moves, (the(cluster), json(LARGE), 2, json("{'local_data':true}"), json("")),
          "\"complete\":true");
  char* const plan = last;
  last = NULL;
  ANSWERS(gpualloc_cluster_hold, (the(cluster), json(plan), 60000000000, at(now)), "\"kind\":\"Eviction\"");
  GIVES(gpualloc_cluster_release, (the(cluster), json(plan)), 1);
  gpualloc_free(plan);
}

/* It also frees the cluster, before the extender is used. */
static void extending(gpualloc_handle* cluster) {
  const char* const request = "{'Pod':" SMALL ",'NodeNames':['n1']}";
  const char* const binding = "{'PodName':'small','PodNamespace':'ml','PodUID':'small','Node':'n1'}";
  const char* const victims = "{'Pod':" LARGE ",'NodeNameToMetaVictims':{'n1':{'Pods':[{'UID':'on-n1'}]}}}";
  char* news = NULL;
  MAKES(extender, gpualloc_extender_new, (the(cluster), json("{'fence':true}"), out()));
  gpualloc_free(cluster);
  RESPONDS(gpualloc_extender_preempt, (the(extender), json(victims)), "on-n1");
  RESPONDS(gpualloc_extender_filter, (the(extender), json(request), at(now), NULL), "\"NodeNames\":[\"n1\"]");
  RESPONDS(gpualloc_extender_prioritize, (the(extender), json(request)), "\"Score\":10");
  RESPONDS(gpualloc_extender_bind, (the(extender), json(binding), at(now)), "\"kind\":\"Binding\"");
  ANSWERS(gpualloc_extender_abandon, (the(extender), json(binding), json(NODE("n1"))), "null");
  start(-1, 0);
  check(gpualloc_extender_filter(extender, json("{'Pod':" LARGE ",'NodeNames':['n1']}"), now, &news), GPUALLOC_OK, 0,
        "FailedNodes", __LINE__);
  if (news == NULL || strstr(news, "\"lacks_room\":true") == NULL) failures += puts("the filter has no news") + 1;
  gpualloc_free(news);
  gpualloc_free(extender);
}

static void claims(void) {
  const char* const objects =
      "[{'kind':'Node','metadata':{'name':'n1'}},{'kind':'DeviceClass','metadata':{'name':'gpu'}},"
      "{'kind':'ResourceSlice','metadata':{'name':'s'},'spec':{'driver':'d','nodeName':'n1',"
      "'pool':{'name':'n1','generation':1,'resourceSliceCount':1},'devices':[{'name':'gpu-0'}]}}]";
  const char* const asked =
      "[{'metadata':{'namespace':'ml','name':'c'},'spec':{'devices':{'requests':[{'name':'r','exactly':{'"
      "deviceClassName':'gpu'}}]}}}]";
  GIVES(gpualloc_dra_matches, (name("device.driver == 'd'"), name("d"), json("{'name':'gpu-0'}")), 1);
  MAKES(dra, gpualloc_dra_new, (json("{'first_fit':true}"), out()));
  ANSWERS(gpualloc_sync, (the(dra), json(objects), json(""), at(now)), "[]");
  ANSWERS(gpualloc_dra_explain, (the(dra), json(asked), name("n1")), "gpu-0");
  ANSWERS(gpualloc_dra_survey, (the(dra), json(asked)), "{\"n1\":{\"result\":\"allocated\"");
  ANSWERS(gpualloc_dra_allocate, (the(dra), json(asked), name("n1"), owner("p"), at(now)), "reservedFor");
  GIVES(gpualloc_dra_cancel, (the(dra), owner("c")), 1);
  gpualloc_free(dra);
}

#define WORKER                                                                                                \
  "{'metadata':{'namespace':'ml','name':'w','uid':'w','labels':{'tensor-fusion.ai/component':'worker',"       \
  "'tensor-fusion.ai/host-port':'auto','tensor-fusion.ai/port-name':'ssh'},'annotations':{'tensor-fusion.ai/" \
  "gpupool':'p',"                                                                                             \
  "'tensor-fusion.ai/tflops-request':'10','tensor-fusion.ai/vram-request':'1Gi'}},'spec':{'containers':["     \
  "{'name':'c','ports':[{'name':'ssh','containerPort':22}],'resources':{'limits':{'tensor-fusion.ai/"         \
  "index_0':'1'}}}]}}"

static void tensor_fusion(void) {
  MAKES(ports, gpualloc_host_ports_new, (json("{'cluster_range':'100-110'}"), out()));
  MAKES(indices, gpualloc_indices_new, (json(""), out()));
  MAKES(gpus, gpualloc_gpus_new, (json("{'max_workers_per_node':2}"), out()));
  const char* const objects =
      "[{'kind':'GPUPool','metadata':{'name':'p'},'spec':{}},{'kind':'GPU','metadata':{'name':'g0','labels':"
      "{'tensor-fusion.ai/gpupool':'p'}},'status':{'phase':'Running','usedBy':'tensor-fusion','capacity':"
      "{'tflops':'100','vram':'40Gi'},'nodeSelector':{'kubernetes.io/hostname':'n1'}}}]";
  ANSWERS(gpualloc_sync, (the(ports), json("[]"), json(""), at(now)), "[]");
  ANSWERS(gpualloc_sync, (the(indices), json("[]"), json(""), at(now)), "[]");
  ANSWERS(gpualloc_sync, (the(gpus), json(objects), json(""), at(now)), "[");
  GIVES(gpualloc_host_ports_assign, (the(ports), json(WORKER), name(""), at(now)), 100);
  GIVES(gpualloc_host_ports_assign_forwarded, (the(ports), name("other"), at(now)), 101);
  GIVES(gpualloc_ports_free_count, (the(ports), name("")), 8);
  ANSWERS(gpualloc_admit_forwarded, (the(ports), json(WORKER), 105), "\"hostPort\":105");
  GIVES(gpualloc_host_ports_cancel, (the(ports), json(WORKER)), 1);
  GIVES(gpualloc_host_ports_release, (the(ports), json(WORKER)), 0);
  GIVES(gpualloc_indices_next, (the(indices)), 1);
  GIVES(gpualloc_indices_occupy, (the(indices), json(WORKER), name("n1"), at(now)), 1);
  ANSWERS(gpualloc_locks_holdings, (the(indices)), "\"index\":1");
  ANSWERS(gpualloc_indices_release, (the(indices), json(WORKER)), "[]");
  ANSWERS(gpualloc_gpus_explain, (the(gpus), json(WORKER), json("")), "{\"n1\":{\"fits\":true");
  ANSWERS(gpualloc_gpus_place, (the(gpus), json(WORKER), json("{'nodes':['n1']}"), at(now)), "\"gpus\":[\"g0\"]");
  GIVES(gpualloc_gpus_cancel, (the(gpus), json(WORKER)), 1);

  const char* const request = "{'request':{'uid':'1','operation':'CREATE','object':" WORKER "}}";
  gpualloc_handle* chain[2] = {ports, indices};
  ANSWERS(gpualloc_review, (spoils(1) ? NULL : chain, 2, json(request), at(now)), "JSONPatch");
  chain[1] = gpus;
  REJECTS(gpualloc_review, (chain, 2, json(request), at(now)), "is a GPU allocator, not");
  gpualloc_free(ports);
  gpualloc_free(indices);
  gpualloc_free(gpus);
}

int main(void) {
  if (gpualloc_version() != GPUALLOC_C_VERSION || gpualloc_str(NULL).size != 0) return 1;
  if (gpualloc_ring_new(2, &stranger).status != GPUALLOC_OK) return 1;
  ports_and_indices();
  addresses();
  gpualloc_handle* const cluster = half_full_cluster();
  placing_and_asking(cluster);
  making_room(cluster);
  extending(cluster);
  claims();
  tensor_fusion();
  gpualloc_free(stranger);
  gpualloc_free(last);
  gpualloc_free(NULL);
  return failures != 0;
}
