#include "cluster.hpp"

#include <functional>
#include <gpualloc/cluster/extender.hpp>
#include <gpualloc/kube/stream.hpp>
#include <gpualloc/reports/cluster.hpp>
#include <memory>
#include <set>

#include "answers.hpp"
#include "file.hpp"

namespace gpualloc::python {
namespace {

using SharedCluster = Shared<Cluster>;
using NodeNames = std::optional<std::vector<std::string>>;

Candidates candidates(const NodeNames& names) { return names ? Candidates(*names) : std::nullopt; }

/// A list of names that is converted only if it differs from the last one, as a scheduler's seldom does.
struct Remembered {
  std::shared_ptr<const std::vector<std::string>> names;  // Null for None.

  explicit Remembered(py::handle source) {
    static auto* const last = new std::pair<py::object, decltype(names)>(py::tuple(), nullptr);  // The GIL guards it.
    if (source.is_none()) return;
    const bool is_plain = PyList_CheckExact(source.ptr()) || PyTuple_CheckExact(source.ptr());
    if (is_plain && last->second && holds_same_text(source, last->first)) {
      names = last->second;
      return;
    }
    const py::object items = is_plain ? py::tuple(py::reinterpret_borrow<py::object>(source)) : py::object();
    py::detail::make_caster<std::vector<std::string>> converted;
    if (!converted.load(is_plain ? py::handle(items) : source, true))
      throw py::type_error("nodes must be a sequence of str");
    names =
        std::make_shared<const std::vector<std::string>>(std::move(static_cast<std::vector<std::string>&>(converted)));
    const auto is_text = [](py::handle item) { return PyUnicode_CheckExact(item.ptr()) != 0; };
    if (is_plain && std::all_of(items.begin(), items.end(), is_text)) *last = {items, names};
  }

  /// Both are lists or tuples, and `known` holds only `str`.
  static bool holds_same_text(py::handle given, py::handle known) {
    const auto items = [](py::handle all) {
      return std::span(PySequence_Fast_ITEMS(all.ptr()), static_cast<std::size_t>(PySequence_Fast_GET_SIZE(all.ptr())));
    };
    return std::ranges::equal(items(given), items(known), [](PyObject* one, PyObject* other) {
      return one == other || (PyUnicode_CheckExact(one) && PyUnicode_Compare(one, other) == 0);
    });
  }

  [[nodiscard]] Candidates candidates() const { return names ? Candidates(*names) : std::nullopt; }
};

/// The text of an extender's call, which Python gives as `bytes` or as data. The object must outlive it.
struct Request {
  bool is_bytes;
  std::string dumped;
  std::string_view text;

  explicit Request(py::handle source)
      : is_bytes(py::isinstance<py::bytes>(source)),
        dumped(is_bytes ? "" : detail::dump(to_json(source))),
        text(is_bytes ? std::string_view(py::reinterpret_borrow<py::bytes>(source)) : dumped) {}
};

/// An extender and the cluster whose lock it shares.
struct SharedExtender {
  SharedCluster* cluster;
  Extender extender;

  template <class Work>
  auto run(Work work) {
    return without_gil([&] { return cluster->with([&](Cluster&) { return work(extender); }); });
  }

  /// Answers in the form of the request.
  py::object answer(py::handle arguments, const std::function<std::string(Extender&, std::string_view)>& verb) {
    const Request request(arguments);
    const std::string text = run([&](Extender& own) { return verb(own, request.text); });
    return request.is_bytes ? py::bytes(text) : to_python(Json::parse(text));
  }
};

std::unique_ptr<SharedCluster> make_cluster(py::handle objects, py::handle config, py::handle strategy,
                                            const Now& now) {
  auto cluster = std::make_unique<SharedCluster>(make_config(config));
  cluster->with([&](Cluster& own) { choose_strategy(own, strategy); });
  if (!objects.is_none()) sync(*cluster, objects, {}, {}, now);
  return cluster;
}

/// Returns the cluster, the kinds that the file has, and with `keep` the pod of that name and all that are starting.
py::tuple load_file(Cluster fresh, py::handle source, const std::optional<std::pair<std::string, std::string>>& keep,
                    const Now& now) {
  auto cluster = std::make_unique<SharedCluster>(std::move(fresh));
  std::set<std::string> kinds;
  Json kept = Json::array();
  const auto visit = [&](const detail::Item& item) {
    kinds.insert(item.type.name());
    if (!keep || !item.type.is("", "Pod")) return;
    const auto text = [&](const char* part, const char* key) {
      return item.object.contains(part) ? detail::text_in(item.object[part], key) : "";
    };
    const std::string_view phase = text("status", "phase");
    const bool starting =
        !text("spec", "nodeName").empty() && phase != "Running" && phase != "Succeeded" && phase != "Failed";
    if (starting || detail::peek_meta(item.object, "name") == keep->second) kept.push_back(item.whole());
  };
  // Nothing else has the cluster yet, so it needs no lock.
  Follower* const own = cluster->with([](Cluster& made) { return &made; });
  if (py::isinstance<py::list>(source)) {
    detail::load_listing({&own, 1}, data_reader(source), clock(now), visit);
  } else {
    FileStream input(source);
    without_gil([&] { detail::load_listing({&own, 1}, detail::stream_reader(input), clock(now), visit); });
  }
  return py::make_tuple(std::move(cluster), kinds, kept);
}

/// Gives a call that takes a `Question` its members as parameters.
template <class Call>
auto asking(Call call) {
  return [call](const SharedCluster& self, const Json& pod, const NodeNames& nodes, std::vector<std::string> without,
                bool admit, bool scheduler_checks) {
    const Question question{candidates(nodes), std::move(without), admit, scheduler_checks};
    return without_gil([&] { return self.with([&](const Cluster& own) { return call(own, pod, question); }); });
  };
}

/// Only kube-scheduler's checks need the whole pod.
Json pod_to_place(py::handle pod, bool scheduler_checks) {
  return to_json(pod, scheduler_checks ? nullptr : &detail::pod_shape());
}

void bind_placements(py::module_& module) {
  py::class_<Placement>(module, "Placement")
      .def_readonly("node", &Placement::node)
      .def_readonly("grants", &Placement::grants)
      .def_readonly("annotations", &Placement::annotations)
      .def_readonly("obsolete", &Placement::obsolete)
      .def_property_readonly("labels", &Placement::labels)
      .def_property_readonly("merge_patch", &Placement::merge_patch)
      .def("to_dict", &as_data<Placement>)
      .def("__repr__", [](const Placement& self) { return "<Placement on " + detail::printable(self.node) + '>'; });

  py::class_<Binding>(module, "Binding")
      .def_readonly("placement", &Binding::placement)
      .def_readonly("lock", &Binding::lock)
      .def_readonly("bind", &Binding::bind)
      .def_readonly("label", &Binding::label)
      .def("to_dict", &as_data<Binding>);

  py::class_<BindAnswer>(module, "BindAnswer")
      .def_readonly("writes", &BindAnswer::writes)
      .def_readonly("response", &BindAnswer::response)
      .def_readonly("retry", &BindAnswer::retry)
      .def_readonly("reason", &BindAnswer::reason);
}

void bind_cluster(py::module_& module) {
  const auto now = "now"_a = py::none();
  const auto nodes = "nodes"_a = py::none();
  const auto config = "config"_a = py::none();
  const auto without = "without"_a = py::tuple();
  const auto checks = "scheduler_checks"_a = false;
  const auto selector_text = "selector"_a = "";
  py::class_<SharedCluster> type(module, "Cluster");
  bind_follower(type, [](Cluster& cluster, const Json& pod, const AdmissionOptions& options, Time) {
    return cluster.admit(pod, options);
  });
  type.def(py::init(&make_cluster), "objects"_a = py::none(), config, py::kw_only(), "strategy"_a = py::none(), now)
      .def_static(
          "load",
          [](py::handle file, py::handle changes, Now at) -> py::object {
            return load_file(Cluster(make_config(changes)), file, {}, at)[0];
          },
          "file"_a, config, py::kw_only(), now)
      .def(
          "set_strategy",
          [](SharedCluster& self, py::handle strategy) {
            self.with([&](Cluster& own) { choose_strategy(own, strategy); });
          },
          "strategy"_a)
      .def("explain", asking([](const Cluster& own, const Json& pod, const Question& question) {
             return CachedReport{own.explain(pod, question)};
           }),
           "pod"_a, nodes, py::kw_only(), without, "admit"_a = false, checks)
      .def("capacity", asking(std::mem_fn(&Cluster::capacity)), "pod"_a, nodes, py::kw_only(), without,
           "admit"_a = false, checks)
      .def("explain_all", asking(std::mem_fn(&Cluster::explain_all)), "manifests"_a, nodes, py::kw_only(), without,
           "admit"_a = false, checks,
           "`explain` for each pod template in a list, and whether all their replicas fit together.")
      .def("capacity_all", asking(std::mem_fn(&Cluster::capacity_all)), "manifests"_a, nodes, py::kw_only(), without,
           "admit"_a = false, checks, "`capacity` for each pod template in a list, the one that fares worst first.")
      .def(
          "pending",
          [](const SharedCluster& self, const std::optional<std::string>& ns, const std::string& selector) {
            return without_gil([&] { return self->pending(ns.value_or(""), selector); });
          },
          "namespace"_a = py::none(), py::kw_only(), selector_text)
      .def(
          "place",
          [](SharedCluster& self, py::handle object, py::handle names, Now at, bool scheduler_checks) {
            const Remembered among(names);
            const Json pod = pod_to_place(object, scheduler_checks);
            return self->place(pod, clock(at), among.candidates(), scheduler_checks);
          },
          "pod"_a, nodes, py::kw_only(), now, checks)
      .def(
          "place_group",
          [](SharedCluster& self, const py::iterable& objects, const NodeNames& among, Now at, bool scheduler_checks) {
            std::vector<Json> pods;
            for (const py::handle object : objects) pods.push_back(pod_to_place(object, scheduler_checks));
            return without_gil([&] { return self->place_group(pods, clock(at), candidates(among), scheduler_checks); });
          },
          "pods"_a, nodes, py::kw_only(), now, checks)
      .def(
          "cancel",
          [](SharedCluster& self, py::handle pod) {
            const Owner owner = py::isinstance<Owner>(pod) ? pod.cast<Owner>() : to_pod(pod).owner();
            return self->cancel(owner);
          },
          "pod"_a)
      .def(
          "bind",
          [](SharedCluster& self, py::handle object, const std::string& node, Now at, bool scheduler_checks) {
            const Json pod = pod_to_place(object, scheduler_checks);
            return self->bind(pod, node, clock(at), scheduler_checks);
          },
          "pod"_a, "node"_a, py::kw_only(), now, checks)
      .def(
          "unlock",
          [](const SharedCluster& self, py::handle pod_object, py::handle node_object) {
            const kube::Pod pod = to_pod(pod_object);
            const kube::Node node = to_node(node_object);
            return self->unlock(pod, node);
          },
          "pod"_a, "node"_a)
      .def(
          "usage",
          [](const SharedCluster& self, const std::string& selector) {
            return without_gil([&] { return self->usage(selector); });
          },
          py::kw_only(), selector_text)
      .def("unchecked", [](const SharedCluster& self) { return without_gil([&] { return self->unchecked(); }); })
      .def("usage_by_namespace",
           [](const SharedCluster& self) { return without_gil([&] { return self->usage_by_namespace(); }); });
  module.def(
      "_load",
      [](py::handle file, py::handle changes, const std::optional<std::pair<std::string, std::string>>& keep,
         const Now& at) { return load_file(reports::make_cluster(make_config(changes)), file, keep, at); },
      "file"_a, "config"_a, "keep"_a, now);
}

void bind_extender(py::module_& module) {
  using Self = SharedExtender;
  const auto now = "now"_a = py::none();
  py::class_<Self>(module, "Extender")
      .def(py::init([](SharedCluster& cluster, bool winner_only, bool fence) {
             return Self{&cluster, cluster.with([&](Cluster& own) { return Extender(own, {winner_only, fence}); })};
           }),
           "cluster"_a, py::kw_only(), "winner_only"_a = false, "fence"_a = false, py::keep_alive<1, 2>())
      .def(
          "filter",
          [](Self& self, py::handle arguments, Now at) {
            return self.answer(arguments,
                               [&](Extender& own, std::string_view text) { return own.filter(text, clock(at)); });
          },
          "arguments"_a, py::kw_only(), now)
      .def(
          "prioritize",
          [](Self& self, py::handle arguments) {
            return self.answer(arguments, [](Extender& own, std::string_view text) { return own.prioritize(text); });
          },
          "arguments"_a)
      .def(
          "preempt",
          [](Self& self, py::handle arguments) {
            return self.answer(arguments, [](Extender& own, std::string_view text) { return own.preempt(text); });
          },
          "arguments"_a)
      .def(
          "bind",
          [](Self& self, py::handle arguments, Now at) {
            const Request request(arguments);
            return self.run([&](Extender& own) { return own.bind(request.text, clock(at)); });
          },
          "arguments"_a, py::kw_only(), now)
      .def_property_readonly("managed_resources",
                             [](Self& self) { return self.run(std::mem_fn(&Extender::managed_resources)); })
      .def(
          "abandon",
          [](Self& self, const Json& arguments, const Json& node) {
            return self.run([&](Extender& own) { return own.abandon(arguments, node); });
          },
          "arguments"_a, "node"_a)
      .def_static("failure", &Extender::failure, "message"_a);
  module.attr("NODE_LOCK_SCHEDULE") = RetrySchedule(node_lock_schedule);
}

const Area cluster_area("cluster", 4, [](py::module_& module) {
  bind_reports(module);
  bind_placements(module);
  bind_cluster(module);
  bind_extender(module);
});

}  // namespace
}  // namespace gpualloc::python
