// The C++ interface of version 0.1.0, as docs/api.md lists it: each call with its arguments and its result's type, and
// each struct with its members in order. NEVER EDIT THIS FILE. If it stops compiling or linking, users' programs have
// too. Only `main` runs; the other functions have external linkage so that the linker looks for all that they call.

#include <concepts>
#include <gpualloc/cluster.hpp>
#include <gpualloc/core.hpp>
#include <gpualloc/devices.hpp>
#include <gpualloc/dpf.hpp>
#include <gpualloc/indices.hpp>
#include <gpualloc/ip.hpp>
#include <gpualloc/kube.hpp>
#include <gpualloc/placement.hpp>
#include <gpualloc/ports.hpp>
#include <gpualloc/reports.hpp>
#include <gpualloc/tensor_fusion.hpp>
#include <gpualloc/vendors.hpp>
#include <sstream>

namespace gpualloc {
class Cluster;  // Users declare classes ahead.
class Fleet;
}  // namespace gpualloc

namespace pinned {

using namespace gpualloc;
using namespace std::chrono_literals;
using std::int64_t, std::optional, std::size_t, std::string, std::string_view, std::vector;
using Actions = vector<Action>;
using Findings = vector<Finding>;
using Owners = vector<Owner>;
using Texts = vector<string>;

/// Each value is of that type, `const` and references apart.
template <class T>
void are(const std::same_as<T> auto&... /*values*/) {}

void core(const Owner& owner, Time now) {
  const Error error(Field{.object = "pod", .path = "spec"}, "is missing");
  static_assert(std::derived_from<Error, std::invalid_argument> && std::derived_from<Refused, std::runtime_error>);
  are<string_view>(error.object(), error.field(), error.problem(), to_string(Reason::taken));
  const Refusal refusal{.reason = Reason::exhausted, .message = "none", .wanted = 1, .free = 0};
  const Result<int> result = refusal;
  are<int>(result.value(), *result, Result<int>(1).value());
  are<Refusal>(result.refusal(), Result<>().refusal(), Refused(refusal).refusal());
  are<Reason>(Reason::no_fit, Reason::out_of_range, Reason::not_owner, Reason::not_held, Reason::not_ready,
              Reason::not_leader, Reason::already_bound, Reason::quota_required, Reason::overlap);
  const Finding finding{.code = "c", .object = "o", .field = "f", .message = "m", .others = {"x"}};
  const Note note{.code = "c", .message = "m"};
  are<bool>(static_cast<bool>(result), finding < Finding(), note == Note());
  are<string_view>(owner.ns(), owner.name(), owner.uid());
  are<bool>(owner.is(Owner("ml", "p")), owner.is_namesake(Owner("ml", "p", "u")), owner < Owner("a", "b"));
  are<size_t>(owner.hash());
  const Quantity amount = Quantity("1.5Gi", {"pod", "memory"}) + Quantity(int64_t{1}) - Quantity();
  are<int64_t>(amount.value(), amount.milli_value());
  are<bool>(amount.is_whole(), amount < Quantity("1"));
  are<string>(to_string(owner), to_string(amount));
  const RetrySchedule schedule{.first = 1s, .factor = 2, .jitter = 0.1, .lookups = 3};
  are<Duration>(schedule.wait(1), schedule.wait(1, 0.5), default_reservation, default_lock_expiry);
  are<RetrySchedule>(port_release_schedule, index_wait_schedule, node_lock_schedule);
  are<Time>(never, now + 1s);
  are<Stage>(Stage::reserved, Stage::confirmed);
  are<Role>(Role::app, Role::init, Role::sidecar);
  Locked<PortAllocator> shared(PortRange{1, 2}, PortRange{3, 4});
  are<Result<Port>>(shared->assign(owner));
  are<size_t>(shared.with([](PortAllocator& all) { return all.free_count(); }));
}

void ports(const Owner& owner, Time now) {
  const PortRange range = PortRange::parse("1-2", {"flag"});
  are<Port>(parse_port("80"), range.first(), range.last());
  PortBitmap<64> fixed(range);
  PortBitmap bitmap(1, 2);
  are<optional<Port>>(bitmap.allocate(), fixed.allocate());
  are<bool>(bitmap.take(1), bitmap.release(1), bitmap.is_free(1), range.contains(1));
  are<size_t>(bitmap.free_count(), range.size());
  are<PortRange>(bitmap.range());
  are<vector<std::uint64_t>>(bitmap.words());

  PortAllocator all(range, std::nullopt, {1});
  const PortAllocator& seen = all;
  are<Result<Port>>(all.assign(owner), all.assign(owner, "n", now), all.take(owner, 1), all.take(owner, 1, "n", now));
  are<Result<vector<Port>>>(all.assign_many(owner, 2), all.assign_many(owner, 2, "n", true, now));
  are<Result<>>(all.confirm(owner), all.restore(owner, 1), all.restore(owner, 1, "n"));
  are<bool>(all.release(owner), all.cancel(owner), all.looked_up(owner, "u"), all.looked_up(owner, std::nullopt));
  are<Result<bool>>(all.release(owner, 1), all.release(owner, 1, "n"));
  all.release_when_gone(owner);
  are<Owners>(all.expire(now), all.drop_node("n"), seen.leaving(), seen.holders(1), seen.holders(1, "n"));
  are<vector<Port>>(seen.ports(owner), seen.ports(owner, "n"));
  are<vector<PortHolding>>(seen.holdings(), seen.holdings(owner));
  are<PortHolding>(PortHolding{.owner = owner, .node = "n", .port = 1, .stage = Stage::reserved});
  are<Findings>(seen.findings());
  are<size_t>(seen.free_count(), seen.free_count("n"));
  are<PortBitmap<>>(seen.bitmap(), seen.bitmap("n"));
  are<optional<PortRange>>(seen.node_range(), seen.cluster_range());
}

void indices(const Owner& owner, Time now) {
  RingIndexAllocator ring(16);
  RingIndexAllocator<128> fixed;
  are<std::uint32_t>(ring.next(), ring.size(), fixed.next());
  ring.reset();
  IndexLocks locks(16);
  const IndexLocks& seen = locks;
  are<IndexLocks::Turn>(locks.occupy(owner, "n", 1));
  const auto [held, handovers] = locks.occupy(owner, "n", 1, now);
  are<bool>(held);
  are<Result<>>(locks.confirm(owner));
  are<vector<IndexLock>>(handovers, locks.restore(owner, "n", 1), locks.release(owner), locks.expire(now),
                         seen.holdings());
  are<Owners>(seen.holders("n", 1), seen.waiters("n", 1));
  are<optional<IndexLock>>(seen.lock_of(owner));
  are<IndexLock>(IndexLock{.owner = owner, .node = "n", .index = 1, .stage = Stage::reserved});
  are<Findings>(seen.findings());
}

void ip() {
  static_assert(IpFamily<Ipv4> && IpFamily<Ipv6> && IpFamily<AnyIp>);
  const auto address = IpAddress<>::parse("10.0.0.1");
  const auto range = IpRange<>::between(address, IpAddress<>{.value = address.value});
  const auto prefix = IpPrefix<>::parse("10.0.0.0/24");
  are<IpRange<>>(IpRange<>::parse("10.0.0.1-10.0.0.2"), IpRange<>{.first = address, .last = address}, prefix.range());
  are<IpPrefix<>>(IpPrefix<>{.address = address, .length = 24});
  are<int>(address.bits(), IpAddress<Ipv4>::parse("10.0.0.1").bits(), IpAddress<Ipv6>::parse("::1").bits());
  const IpRangeSet<> set{range};
  const IpRangeSet<> other(set.ranges());
  are<IpRangeSet<>>(set | other, set & other, set - other);
  are<std::span<const IpRange<>>>(set.intersecting(range));
  are<bool>(address.is_ipv4(), range.contains(address), range.contains(range), range.intersects(range),
            prefix.has_host_bits(), set.empty(), set.contains(range), set.contains(address));
  are<string>(to_string(address), to_string(range), to_string(prefix), to_string(set));

  const ExclusionCalculator<> calculator({.space = prefix,
                                          .block_size = 8,
                                          .gateway = address,
                                          .prefix_size = 30,
                                          .gateway_index = 1,
                                          .static_prefixes = {{"n", prefix}},
                                          .quota = 4,
                                          .excluded = {range}});
  const vector<ClusterBlocks<>> clusters{{.name = "a", .ranges = {range}, .draining = false}};
  are<Result<IpAllocation<>>>(calculator.allocate(clusters), calculator.allocate(clusters, true));
  const IpAllocation<> allocation = *calculator.allocate(clusters);
  are<size_t>(allocation.size());
  are<IpRangeSet<>>(calculator.exclusions(allocation[0]));
  are<BlockReport>(calculator.report("a", allocation[0]), BlockReport{.blocks = 1, .capacity = 1, .findings = {}});
}

void objects(const Json& object, Time now) {
  static_assert(std::same_as<Json, nlohmann::json>);
  are<Json>(parse_json("{}"), parse_json("{}", {"request"}));
  const TextMap map{{"key", "value"}};
  const kube::Meta meta{.ns = "ml",
                        .name = "p",
                        .generate_name = "p-",
                        .uid = "u",
                        .resource_version = "1",
                        .labels = map,
                        .annotations = map,
                        .created = now,
                        .deleting = false};
  are<optional<string_view>>(meta.label("key"), meta.annotation("key"));
  const kube::ContainerPort port{.name = "http", .host_port = 80, .protocol = "TCP", .host_ip = "::"};
  const kube::Pod pod{.meta = meta,
                      .containers = {{.name = "c", .role = Role::app, .limits = map, .requests = map, .ports = {port}}},
                      .node_name = "n",
                      .node_selector = map,
                      .limits = map,
                      .requests = map,
                      .overhead = map,
                      .phase = "Running",
                      .group = "g",
                      .host_network = false,
                      .initialized = true};
  const kube::Node node{.meta = meta,
                        .capacity = map,
                        .allocatable = map,
                        .taints = {kube::Taint{.key = "k", .value = "v", .effect = "NoSchedule"}},
                        .unschedulable = false};
  const kube::ResourceQuota quota{.meta = meta, .hard = map};
  are<kube::Pod>(kube::Pod::read(object));
  are<kube::Node>(kube::Node::read(object));
  are<kube::ResourceQuota>(kube::ResourceQuota::read(object));
  are<Owner>(pod.owner());

  kube::PodEdit edit(object);
  edit.set_spec("schedulerName", "s");
  edit.annotate("key", "value");
  edit.remove_annotation("key");
  edit.set_limit(0, "cpu", 1);
  edit.set_request(0, "cpu", 1);
  edit.add_env(0, "NAME", "value");
  edit.override_env(0, "NAME", "value");
  edit.set_host_port(0, 0, 80);
  are<kube::Pod>(edit.pod());
  are<bool>(pod.stopped(), edit.is_privileged(0));
  are<string>(pod.title(), node.title(), quota.title(), edit.spec("schedulerName"));
  are<Json>(std::move(edit).take());
}

void writes(const Json& object, Time now) {
  const Action action{.verb = Verb::apply,
                      .api_version = "v1",
                      .kind = "Pod",
                      .ns = "ml",
                      .name = "p",
                      .body = object,
                      .reason = "why",
                      .cluster = "c",
                      .precondition = Precondition{.uid = "u", .resource_version = "1"},
                      .field_manager = "m",
                      .work = "w",
                      .counts_retry = true};
  are<Verb>(Verb::create, Verb::patch, Verb::patch_status, Verb::remove, Verb::event, Verb::host);
  are<string_view>(to_string(action.verb));
  are<Json>(Json(action));

  const Admission verdict{.allowed = true, .message = "", .reason = {}, .original = object, .pod = object};
  are<Admission>(verdict.then(Admission::unchanged(object)), Admission::denied(object, "why"),
                 Admission::denied(object, "why", Reason::not_ready));
  const Admitter step = [](const Json& pod, const AdmissionOptions&) { return Admission::unchanged(pod); };
  are<Json>(verdict.patch(), verdict.merge_patch(), review(object, {step}));

  Election election("ns", "lease", "me", 15s);
  election.confirm(object, now);
  are<Duration>(election.period(), Election("ns", "lease", "me").period());
  are<optional<Action>>(election.step(object, now), election.resign());
  are<bool>(election.leading(now));
  are<int64_t>(election.term());
}

template <class T>
void follow(T& follower, const Json& objects, Time now) {
  are<Actions>(follower.sync(objects, now), follower.sync(objects, now, Listed{.kinds = Texts{"Pod"}, .at = now}),
               follower.apply(objects, now), follower.expire(now));
  follower.set_leader(true);
  const T& seen = follower;
  are<Findings>(seen.findings());
  are<bool>(seen.ready(), seen.leader());
}

void planning(const Planner& planner, const Json& object, Time now) {
  Snapshot snapshot(object, Texts{"Pod"});
  snapshot = Snapshot(object);
  snapshot.sync(object);
  snapshot.sync(object, Texts{"Pod"}, "c");
  snapshot.apply(object);
  snapshot.apply(object, "c");
  snapshot.mark_unreachable("c");
  snapshot.mark_unreachable("c", "why");
  snapshot.forget("c");
  const Snapshot seen = snapshot;
  are<bool>(seen.knows("c"), seen.listed("Pod"), seen.listed("Pod", "c"));
  are<const Json*>(seen.find("Pod", {"ml", "p"}), seen.find("Pod", ObjectName{.ns = "ml", .name = "p"}, "c"));
  are<vector<const Json*>>(seen.list("Pod"), seen.list("Pod", "c"), seen.labelled("Pod", "key", "value"),
                           seen.labelled("Pod", "key", "value", "c"));
  are<Findings>(seen.findings());

  are<string>(planner.name(), planner.kind());
  are<vector<Watch>>(planner.watches(), vector{Watch{.api_version = "v1", .kind = "Pod", .remote = false}});
  are<Planner>(planner.with_options(planner.options()));
  const Plan plan{.actions = {}, .requeue_after = 1s, .error = "why", .findings = {}};
  are<Plan>(planner.plan(object, Snapshot(), now));
  are<bool>(plan.settled(), plan == Plan());
  are<vector<ObjectName>>(planner.affected(object, seen), planner.affected(object, seen, "c"));
  const reports::ObjectPlan one{.planner = "p", .kind = "Pod", .name = {}, .plan = plan};
  are<reports::Plans>(reports::plan_all(seen, {planner}, now),
                      reports::Plans{.objects = {one}, .missing_kinds = {}, .missing_clusters = {}});
}

struct OwnCheck {
  static Checked test(const auto& trial) {
    are<DeviceState>(trial.device, trial.search.device(trial.position));
    are<Share>(trial.share);
    return check::fail_if(trial.policy.refuses, Shortfall{.misfit = Misfit::custom_rule, .wanted = 1, .free = 0});
  }
};

/// Has every optional member.
struct OwnPolicy {
  using Checks = gpualloc::Checks<check::Health, check::Model, check::Id, check::Slots, check::Idle, check::Mutex,
                                  check::WithinQuota, check::Memory, check::Cores, check::Whole, check::Spent,
                                  check::Same, OwnCheck>;
  static constexpr bool prunable = true;
  static constexpr bool scores_share = true;
  bool refuses = false;

  static string_view word() { return "Own"; }
  static Share share(const Request& request, const DeviceState& device) {
    return {.memory = request.memory_of(device.total.memory), .cores = request.cores};
  }
  static int64_t fewest(const Request& request, std::span<const DeviceState> /*devices*/) { return request.count; }
  static int64_t cores_of(const DeviceState& device) { return device.total.cores; }
  static float score(const Outcome& outcome) {
    are<std::span<const DeviceState>>(outcome.node, outcome.devices);
    are<Device>(outcome.device(outcome.picks.front()));
    return outcome.cohesion();
  }
  static bool choose(Search<OwnPolicy>& search) {
    SearchBase& base = search;
    vector<Pick> all = search.eligible();
    const Pick one = search.candidate(search.order().front());
    are<Position>(one.position);
    are<Share>(one.share);
    are<Checked>(search.test(one));
    base.pick(one);
    base.reject(one.position, {Misfit::topology});
    base.discard_picks();
    choose::sort_by_group(all, [](const Pick&) { return 0; }, [](auto /*group*/, auto size) { return size; });
    choose::keep_best_linked(base, base.request().count);
    return search.examine(one) || choose::first(search) || choose::in_order(base, all, 1) ||
           choose::largest_groups(search) || choose::shape(base, all, vector<std::int32_t>{0}) ||
           base.fall_short(1, base.picked()) || base.refuse({Misfit::custom_rule});
  }
  friend bool operator==(const OwnPolicy&, const OwnPolicy&) = default;
};

/// Has every optional member.
struct OwnStrategy {
  static constexpr bool local = true;
  static double score(const NodeState& node, const Workload&, std::span<const Pick>) { return node.score(); }
  static void rank(const NodeState&, const Workload&, std::span<const Pick>, std::span<double>) {}
  static bool observe(const Workload&, Nodes nodes) { return nodes.empty(); }
};

/// Has every optional member.
struct OwnDialect {
  VendorDescription description;

  static OwnPolicy policy(const Demand& demand) { return {.refuses = demand.has("own/none")}; }
  static vector<Device> inventory(const kube::Node&) { return {}; }
  [[nodiscard]] optional<Request> request(const Demand& demand) const {
    are<kube::Pod>(demand.pod());
    are<kube::Container>(demand.container());
    are<optional<string_view>>(demand.limits().text("own/card"));
    are<optional<int64_t>>(demand.amount("own/card", ResourceUnit{.name = "cards", .scale = 1}),
                           demand.amount("own/card", Demand::percent, 0, 100));
    are<Selector>(demand.selector("allow", "deny"));
    are<Request>(demand.selecting(description, {}));
    are<Error>(demand.error("own/card", "is odd"));
    return demand.request(description);
  }
  static bool admit(kube::PodEdit&, size_t /*container*/) { return true; }
  static Amounts charge(const Ask&) { return {}; }
  static void write(string& record, const Grant& grant, const Placed& placed) { record += placed.device(grant).id; }
  static void annotate(const Placed& placed, TextMap& annotations) {
    annotations["own/indexes"] = placed.indexes(0);
    placed.stamp<std::chrono::seconds>(annotations, "own/time");
  }
  static void read(const kube::Pod&, vector<Grant>&) {}
  static Amounts capacity(const Device&) { return {}; }
};

template <VendorPolicy... Policy>
void are_policies() {}

void devices(const Owner& owner, Time now, const Texts& names) {
  are_policies<OwnPolicy, Sharing, vendors::Nvidia, vendors::Iluvatar, vendors::Amd, vendors::Ascend,
               vendors::AwsNeuron, vendors::Biren, vendors::EnflameGcu, vendors::EnflameDrs, vendors::Kunlun,
               vendors::KunlunXpu, vendors::MetaxGpu, vendors::MetaxSgpu, vendors::Mthreads, vendors::Vastai>();
  const Profile profile{.name = "1g", .id = "1", .memory = 1, .cores = 1, .slices = 1, .placements = {1}};
  const Device device{.id = "0",
                      .vendor = "Own",
                      .model = "m",
                      .index = 0,
                      .slots = 1,
                      .memory = largest_amount,
                      .cores = 100,
                      .numa = 0,
                      .mode = "mig",
                      .healthy = true,
                      .cordoned = false,
                      .withdrawn = false,
                      .partitioned = false,
                      .group = Device::no_group,
                      .profiles = {profile},
                      .links = {0},
                      .labels = {}};
  const NodeSpec spec{.name = "n", .devices = {device}, .host = HostAmounts{.cpu = 1, .memory = 1}};
  const Selector selector{.allow = names, .deny = names};
  const Request request{.count = 1, .memory = 1, .percent = 0, .cores = 1, .ids = selector, .models = selector};
  Workload workload(vendors::Nvidia{.modes = "mig"}, request);
  workload.add(Ask{.policy = OwnPolicy(), .request = request, .container = 1, .role = Role::init});
  workload.host = spec.host;
  workload.check_host = true;
  workload.preferences = Preferences{
      .spread_nodes = true, .devices = DevicePolicy::parse("binpack", true), .weights = Weights::parse("slot=1")};
  are<vector<Ask>>(workload.asks());
  are<Workload>(Workload(vendors::Iluvatar("MR-V50"), vendors::Iluvatar::request(1, 2, 3)));
  are<string_view>(AnyPolicy(Sharing{.name = "Own"}).word(), to_string(Misfit::memory));
  const Share share{.memory = 1, .cores = 1, .parts = 0, .slots = 1};
  const Grant grant{.vendor = "Own", .device = "0", .share = share, .container = 0, .role = Role::app};
  const Allocation allocation{.node = "n", .grants = {grant}, .host = {}, .unreadable = {}};

  NodeState node(spec);
  node.add(allocation);
  const DeviceState& state = *node.find("Own", "0");
  are<string>(node.name());
  are<std::span<const DeviceState>>(node.devices(), node.withdrawn());
  are<Amounts>(node.total(), node.used(), state.total, state.used, state.free(),
               Amounts{.slots = 1, .memory = 1, .cores = 1});
  are<HostAmounts>(node.host(), node.host_free());
  are<const Device*>(state.device);
  are<bool>(state.idle(), state.parts == state.marks[0], node.devices().size() < most_devices);
  const Ruling ruling{.device = "0", .reason = Misfit::slots, .wanted = 1, .free = 0, .message = "m"};
  are<Verdict>(fit(node, workload), Verdict{.node = "n",
                                            .fits = false,
                                            .score = 0,
                                            .grants = {},
                                            .reasons = {{"slots", 1}},
                                            .devices = {ruling},
                                            .objections = {},
                                            .message = "m"});
  are<Misfit>(Misfit::not_healthy, Misfit::reported_unhealthy, Misfit::cordoned, Misfit::model, Misfit::id,
              Misfit::exclusive, Misfit::quota, Misfit::cores, Misfit::cores_spent, Misfit::no_instance,
              Misfit::app_class, Misfit::qos, Misfit::mode, Misfit::too_few_eligible, Misfit::too_few_devices,
              Misfit::unregistered, Misfit::host_cpu, Misfit::host_memory, Misfit::request_not_read,
              Misfit::node_cordoned, Misfit::taint, Misfit::node_selector, Misfit::host_port, Misfit::pod_count);

  Fleet fleet;
  const Fleet& seen = fleet;
  fleet.set_node(spec);
  fleet.set_quota("ml", "Own", Quota{.memory = 1, .cores = std::nullopt});
  fleet.set_strategy(OwnStrategy());
  fleet.set_strategy(strategy::BestFit{.largest_cpu = 1, .most_devices = 1});
  fleet.set_strategy(strategy::Fgd(vector{workload}));
  fleet.set_strategy(strategy::Adaptive());
  set_strategy(fleet, strategy_names[0]);
  fleet.reset_strategy();
  const vector members{GroupMember{.owner = owner, .workload = workload}};
  are<Result<Allocation>>(fleet.place(owner, workload), fleet.place(owner, workload, now, Candidates(names)));
  are<Result<vector<Allocation>>>(fleet.place_group(members), fleet.place_group(members, now, names));
  are<Result<>>(fleet.confirm(owner));
  fleet.restore(owner, allocation);
  fleet.restore(owner, allocation, false);
  are<bool>(fleet.renew(owner, now), fleet.release(owner), fleet.release_confirmed(owner), fleet.cancel(owner),
            fleet.remove_node("n"));
  are<Owners>(fleet.expire(now));
  are<Nodes>(seen.nodes());
  are<const NodeState*>(seen.node("n"), seen.nodes(names).front());
  are<const Allocation*>(seen.allocation(owner, Stage::confirmed));
  are<vector<DeviceHolding>>(seen.holdings(), seen.holdings("n"));
  are<DeviceHolding>(DeviceHolding{.owner = owner, .allocation = allocation, .stage = Stage::reserved});
  are<Quota>(seen.quota("ml", "Own"));
  are<Amounts>(seen.used("ml", "Own"), seen.used("ml", "Own", &owner));
  are<Findings>(seen.findings());
  are<Explanation>(seen.explain(owner, workload), seen.explain(owner, workload, names));
}

template <std::derived_from<Explanation> T>
void explained(const T& all) {
  are<size_t>(all.size(), *all.find("n"));
  are<NodeSpec>(all.spec(0));
  are<bool>(all.fits(0));
  are<double>(all.score(0));
  are<Verdict>(all.verdict(0));
  are<Texts>(all.best());
  are<std::map<string_view, int64_t>>(all.reasons());
  are<string>(all.summary());
}

void hami_vendors(const Json& changes, const kube::Pod& pod, const kube::Node& node, Time now) {
  const VendorDescription description{
      .word = "Own",
      .count_resource = "own/card",
      .memory_resource = "own/memory",
      .cores_resource = "own/cores",
      .other_resources = {},
      .memory_unit = 1,
      .default_cores = 0,
      .register_key = "own/register",
      .register_format = VendorDescription::Format::json,
      .made_up = MadeUpDevices{.infix = "-", .slots = 1, .memory = 1, .cores = 1, .from_cores = false},
      .handshake_key = "own/handshake",
      .lock_key = "own/lock",
      .allow_ids_key = "own/use",
      .deny_ids_key = "own/nouse",
      .allow_models_key = "own/type",
      .deny_models_key = "own/notype",
      .allocated_key = "own/allocated",
      .to_allocate_key = "own/to-allocate"};
  static_assert(VendorDialect<OwnDialect>);
  const Vendor vendor = OwnDialect{description};
  are<Config>(hami::config(), hami::config(changes),
              Config{.vendors = {vendor, Described(description), Described(description, OwnPolicy())},
                     .scheduler_name = "s",
                     .claim_default_scheduler = false,
                     .node_policy = "spread",
                     .device_policy = "binpack",
                     .reservation = 1s,
                     .lock_expiry = 1s});
  are<Vendor>(hami::vendor("NVIDIA"), hami::vendor("NVIDIA", changes));
  are<string>(vendor.word(), vendor.description().word);
  are<Texts>(vendor.resources());
  are<vector<Device>>(vendor.inventory(node));
  are<Handshake>(vendor.handshake(node), Handshake{.request_due = true, .withdrawn_from = now});
  are<optional<Ask>>(vendor.ask(pod, 0));
  kube::PodEdit edit(changes);
  are<bool>(vendor.admits_id(pod, "0"), vendor.admit(edit, 0), Demand(pod, 0).has("own/card"));
  are<Amounts>(vendor.charge(*vendor.ask(pod, 0)), vendor.capacity(Device()));
  const vector<Grant> grants = vendor.grants(pod);
  TextMap annotations;
  vendor.annotate(Placed{.pod = pod, .node = NodeSpec(), .grants = grants, .now = now}, annotations);
  const auto exists = [](const Owner&) { return true; };
  are<Result<optional<Action>>>(vendor.lock(node, pod.owner(), now, exists),
                                vendor.lock(node, pod.owner(), now, exists, 1s));
  are<optional<Action>>(vendor.unlock(node, pod.owner()), vendor.clean_up(node));
  are<optional<Owner>>(hami::lock_holder(node));
  are<Actions>(hami::revoke_lock(node, &pod), hami::revoke_lock(node, nullptr));
  are<string_view>(hami::node_policy_key, hami::device_policy_key, hami::weights_key, hami::numa_bind_key,
                   hami::mode_key, hami::pod_group_key, hami::node_key, hami::time_key, hami::bind_phase_key,
                   hami::bind_time_key, hami::mig_allocations_key, hami::revoked_key, hami::lock_key, hami::cordon_key,
                   hami::links_key);
}

void cluster(const Json& object, const kube::Pod& pod, const kube::Node& node, Time now, const Texts& names) {
  std::istringstream input;
  Cluster own = load(Cluster(hami::config()), input, now);
  const Cluster& seen = own;
  follow(own, object, now);
  follow<Follower>(own, object, now);
  own.set_strategy(OwnStrategy());
  set_strategy(own, "adaptive");
  own.reset_strategy();
  are<Config>(seen.config());
  are<Fleet>(seen.fleet());
  are<Workload>(seen.workload(pod));
  are<Admission>(seen.admit(object), seen.admit(object, AdmissionOptions{.dry_run = true, .operation = "CREATE"}));
  are<Result<Placement>>(own.place(pod, now), own.place(pod, now, names), own.place(pod, now, {}),
                         own.place(pod, now, std::nullopt));
  are<Result<vector<Placement>>>(own.place_group(vector{pod}, now), own.place_group(vector{pod}, now, names));
  are<bool>(own.cancel(pod.owner()));
  are<Result<Binding>>(own.bind(pod, "n", now));
  are<optional<Action>>(seen.unlock(pod, node));
  const Placement placement{.node = "n", .grants = {}, .annotations = {}, .obsolete = {}};
  const Binding binding{.placement = placement, .lock = Action(), .bind = Action(), .label = Action()};
  are<TextMap>(placement.labels());
  are<Json>(placement.merge_patch(), seen.usage(), seen.usage_by_namespace());

  Extender extender(own);
  are<Json>(extender.filter(object, now), std::as_const(extender).prioritize(object), Extender::failure("why"));
  are<BindAnswer>(extender.bind(object, now),
                  BindAnswer{.writes = binding, .response = object, .retry = true, .reason = Reason::taken});
  are<optional<Action>>(extender.abandon(object, object));

  const Question question{.nodes = names, .without = names, .admit = true, .scheduler_checks = true};
  are<Report>(seen.explain(object), seen.explain(object, question), seen.explain(pod, names));
  const Report report = seen.explain(pod);
  explained(report);
  const NodeReport one = report.node("n");
  static_assert(std::derived_from<NodeReport, Verdict> && std::derived_from<Obstacle, Ruling>);
  are<NodeReport>(report.node(size_t{0}));
  are<Prospect>(report.prospect(), one.prospect, Prospect::fits, Prospect::not_now, Prospect::excluded,
                Prospect::never_fits);
  are<TextMap>(one.annotations);
  are<string>(report.message());
  are<string_view>(to_string(one.prospect));
  are<vector<Note>>(report.state());
  are<Findings>(report.unread());
  are<NearestMiss>(*report.nearest_miss(), NearestMiss{.node = "n", .obstacles = {}});
  are<Owners>(report.nearest_miss()->obstacles.front().holders);
  const NodeCapacity room{.node = "n", .count = 1, .limit = Ruling()};
  are<Capacity>(seen.capacity(object), seen.capacity(object, question),
                Capacity{.count = 1, .reason = Misfit::memory, .message = "m", .nodes = {room}});
}

void ports_and_indices_of_pods(const Json& object, const kube::Pod& pod, const kube::Node& node, Time now) {
  namespace tf = tensor_fusion;
  std::istringstream input;
  tf::HostPorts host_ports(tf::HostPortOptions{
      .node_range = "1-2", .cluster_range = std::nullopt, .excluded = {1}, .domain = "d", .reservation = 1s});
  follow(host_ports, object, now);
  are<tf::HostPorts>(load(tf::HostPorts(), input, now));
  are<Admission>(host_ports.admit(object, now), host_ports.admit(object, now, {.dry_run = true}),
                 host_ports.admit_forwarded(object, 1));
  are<Result<Port>>(host_ports.assign(pod, now), host_ports.assign(pod, now, "n"),
                    host_ports.assign_forwarded("p", now));
  are<bool>(host_ports.cancel(pod), host_ports.release(pod));
  are<Result<bool>>(host_ports.release(pod, 1), host_ports.release(pod, 1, "n"));
  are<Owners>(host_ports.drop_node("n"));
  are<PortAllocator>(host_ports.ports());

  tf::Indices all(tf::default_domain);
  follow(all, object, now);
  are<tf::Indices>(load(tf::Indices(), input, now));
  are<Result<std::uint32_t>>(all.next());
  are<Admission>(all.admit(object), all.admit(object, {.dry_run = true}), all.admit_forwarded(object, 1));
  are<Result<bool>>(all.occupy(pod, now), all.occupy(pod, now, "n"));
  are<Actions>(all.release(pod));
  are<IndexLocks>(all.locks());

  const tf::Keys keys("d");
  are<tf::Claim>(tf::encode_claim(tf::index_count), tf::encode_claim(1, keys), tf::Claim{.resource = "r", .amount = 1});
  are<optional<std::uint32_t>>(tf::decode_claim(pod), tf::decode_claim(pod, keys));
  are<vector<Note>>(tf::pod_state(pod, object), tf::pod_state(pod, object, keys));
  are<TextMap>(tf::index_capacity(), tf::index_capacity(keys));
  are<bool>(tf::offers_indices(node), tf::offers_indices(node, keys));
  are<Action>(tf::announce_leader("a"), tf::announce_leader("a", "ns"));
  are<optional<string>>(tf::leader_address(object));
  are<string>(tf::forward_url(tf::index_route, "a"), tf::forward_url(tf::host_port_route, "a", "p", 80));
  are<string_view>(tf::leader_config_map);
}

void gpu_pools(const Json& object, const kube::Pod& pod, Time now, const Texts& names) {
  namespace tf = tensor_fusion;
  tf::GpuAllocator gpus(tf::GpuAllocatorOptions{.domain = "d", .max_workers_per_node = 1, .reservation = 1s});
  follow(gpus, object, now);
  are<Result<tf::GpuPlacement>>(gpus.place(pod, now), gpus.place(pod, now, names));
  are<tf::GpuPlacement>(tf::GpuPlacement{.node = "n", .gpus = names, .annotations = {}});
  are<bool>(gpus.cancel(pod), tf::GpuAllocator().ready());
  are<Result<Explanation>>(gpus.explain(pod), gpus.explain(pod, names));
  explained(*gpus.explain(pod));

  const tf::Keys keys;
  are<vector<Planner>>(tf::planners(), tf::planners(keys));
  are<Planner>(tf::cluster_planner(), tf::pool_planner(), tf::compaction_planner(), tf::node_planner(),
               tf::gpu_node_planner(), tf::gpu_planner(), tf::workload_planner(), tf::connection_planner(),
               tf::pod_planner(), tf::node_class_planner(), tf::scheduling_template_planner(),
               tf::workload_profile_planner());
  are<Planner>(tf::cluster_planner(keys), tf::pool_planner(keys), tf::compaction_planner(keys), tf::node_planner(keys),
               tf::gpu_node_planner(keys), tf::gpu_planner(keys), tf::workload_planner(keys),
               tf::connection_planner(keys), tf::pod_planner(keys), tf::node_class_planner(keys),
               tf::scheduling_template_planner(keys), tf::workload_profile_planner(keys));
  are<string>(keys.domain, keys.api_version, keys.host_port, keys.port_name, keys.port_number, keys.port_token,
              keys.index, keys.index_resource, keys.component, keys.workload, keys.workload_profile, keys.worker_name,
              keys.pod_template_hash, keys.inject_container, keys.dedicated_worker, keys.selected_workload,
              keys.pending_owned_workload, keys.pod_counter_key, keys.gpu_pool, keys.gpu_count, keys.tflops_request,
              keys.tflops_limit, keys.compute_percent_request, keys.compute_percent_limit, keys.vram_request,
              keys.vram_limit, keys.qos, keys.isolation, keys.gpu_model, keys.vendor, keys.gpu_indices,
              keys.partition_id, keys.container_gpu_count, keys.gpu_ids, keys.gang_enabled, keys.gang_min_members,
              keys.gang_timeout, keys.gang_desired_members, keys.gang_required_members, keys.gang_group_key,
              keys.finalizer, keys.managed_by, keys.pool_prefix, keys.is_default_pool, keys.cluster, keys.node_class,
              keys.node_provisioner, keys.node_selector_hash, keys.hardware_vendor, keys.gpu_vendor,
              keys.hourly_pricing, keys.orphan, keys.used_by, keys.gpu_missing_since, keys.virtualization_capabilities,
              keys.manual_compaction, keys.do_not_disrupt, keys.should_delete, keys.last_sync);
}

void dpu_services(const Json& object, const Texts& names) {
  const vector pools{dpf::ClusterPool{.cluster = "c", .pool = object}};
  are<Result<dpf::IpamPlan>>(
      dpf::plan_ipam(object, names),
      dpf::plan_ipam(object, names, dpf::IpamOptions{.relocate = true, .draining = names, .pools = pools}));
  const dpf::IpamPlan plan = *dpf::plan_ipam(object, names);
  are<Json>(plan.allocations(), plan.exclusions("c"), plan.pool("c"));
  are<bool>(plan.committed());
  are<int64_t>(plan.blocks("c"), plan.capacity("c"));
  are<Findings>(plan.findings(), dpf::find_conflicts(pools));
  dpf::validate_ipam(object);
  dpf::validate_ipam(object, object, "ns");
  are<Texts>(dpf::select_clusters(object, object));
  are<dpf::NodeAssignment>(dpf::assign_nodes(object, object),
                           dpf::NodeAssignment{.allocations = object, .usable = {}, .unserved = names, .event = "e"});
  are<vector<Planner>>(dpf::planners());
  are<Planner>(dpf::chain_planner(), dpf::interface_planner(), dpf::ipam_planner(), dpf::nad_planner());
  for (const string_view key :
       {dpf::api_version, dpf::pool_api_version, dpf::operator_namespace, dpf::chain_finalizer,
        dpf::interface_finalizer, dpf::ipam_finalizer, dpf::nad_finalizer, dpf::ipam_name_label,
        dpf::ipam_namespace_label, dpf::nad_name_label, dpf::nad_namespace_label, dpf::provisioner_label,
        dpf::pool_name_annotation, dpf::trusted_sfs_annotation, dpf::resource_name_annotation, dpf::sf_resource,
        dpf::trusted_sf_resource, dpf::vf_resource}) {
    are<string_view>(key);
  }
}

void reporting(const Json& objects, Time now) {
  std::istringstream input;
  const reports::AuditOptions options{.ports = {}, .pools = {}};
  static_assert(std::derived_from<reports::Problem, Finding>);
  are<reports::Audit>(reports::audit(objects, Config(), now), reports::audit(objects, Config(), now, options),
                      reports::audit(input, Config(), now), reports::audit(input, Config(), now, options),
                      reports::Audit{.problems = {}, .kinds = {{"Pod", 1}}});
  are<string>(reports::Problem().remedy);

  const Trace trace{
      .nodes = {Trace::Node{.name = "n", .cpu_milli = 1, .memory_mib = 1, .gpus = 1, .model = "m"}},
      .pods = {Trace::Pod{.name = "p", .cpu_milli = 1, .memory_mib = 1, .gpus = 1, .gpu_milli = 1, .models = {"m"}}}};
  Simulation simulation(Trace::synthetic());
  simulation = Simulation(trace);
  const Simulation copy = simulation;
  Fleet fleet;
  const Packing packing{.allocated = {},
                        .rejected_100 = 0,
                        .rejected_130 = 0,
                        .large_rejected_100 = 0,
                        .large_rejected_130 = 0,
                        .pods = 0};
  are<Packing>(copy.run("hami", 1), simulation.run(fleet, 1));
  are<double>(packing.a100(), packing.a130());
}

}  // namespace pinned

int main() {
  using namespace gpualloc;
  Cluster cluster(hami::config());
  cluster.sync(parse_json(R"([{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n", "annotations":
      {"hami.io/node-nvidia-register": "GPU-0,10,16000,100,NVIDIA-T4,0,true:"}}}])"),
               Time());
  const kube::Pod pod{.meta = {.ns = "ml", .name = "p"}, .containers = {{.limits = {{"nvidia.com/gpu", "1"}}}}};
  return cluster.place(pod, Time())->grants.at(0).device == "GPU-0" ? 0 : 1;
}
