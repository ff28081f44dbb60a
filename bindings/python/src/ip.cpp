#include <gpualloc/ip.hpp>
#include <set>

#include "json.hpp"

namespace gpualloc::python {
namespace {

using Calculator = ExclusionCalculator<>;
using IpRanges = std::vector<IpRange<>>;

/// A string, or what prints as one, such as an address of the `ipaddress` module.
std::string ip_text(py::handle value) { return py::bytes(py::str(value).attr("encode")("utf-8", "backslashreplace")); }

IpAddress<> to_address(py::handle value, const Field& field) {
  Py_ssize_t size = 0;
  if (PyUnicode_Check(value.ptr()) && PyUnicode_IS_ASCII(value.ptr())) {
    const char* letters = PyUnicode_AsUTF8AndSize(value.ptr(), &size);
    return IpAddress<>::parse({letters, static_cast<std::size_t>(size)}, field);
  }
  return IpAddress<>::parse(ip_text(value), field);
}

/// Converts ranges both ways: `{"startIP": ..., "endIP": ...}`, and on the way in also a pair or any text of a range.
class RangeCodec {
 public:
  [[nodiscard]] IpRanges read(py::handle list, const Field& field) const {
    IpRanges ranges;
    if (list.is_none()) return ranges;
    if (!PyList_Check(list.ptr()) &&
        (PyUnicode_Check(list.ptr()) || is_object(list) || !py::isinstance<py::iterable>(list))) {
      throw Error(field, detail::quote(ip_text(list)) + " is not a list of ranges");
    }
    for (const py::handle item : list) ranges.push_back(read_one(item, field));
    return ranges;
  }

  [[nodiscard]] py::list write(std::span<const IpRange<>> ranges) const {
    py::list list(ranges.size());
    for (std::size_t at = 0; at < ranges.size(); ++at) {
      py::dict range;
      range[start_] = to_str(to_string(ranges[at].first));
      range[end_] = to_str(to_string(ranges[at].last));
      list[at] = range;
    }
    return list;
  }

 private:
  [[nodiscard]] IpRange<> read_one(py::handle item, const Field& field) const {
    const auto between = [&](const py::object& first, const py::object& last) {
      return IpRange<>::between(to_address(first, field), to_address(last, field), field);
    };
    if ((PyTuple_Check(item.ptr()) || PyList_Check(item.ptr())) && py::len(item) == 2) {
      return between(item[py::int_(0)], item[py::int_(1)]);
    }
    if (!is_object(item)) return IpRange<>::parse(ip_text(item), field);
    const auto end = [&](const py::str& key, const char* name) {
      py::object value = PyDict_CheckExact(item.ptr())
                             ? py::reinterpret_borrow<py::object>(PyDict_GetItem(item.ptr(), key.ptr()))
                             : member(item, name);
      if (!value) throw Error(field, detail::concat("a range has no ", name));
      return value;
    };
    const py::object first = end(start_, "startIP");
    return between(first, end(end_, "endIP"));
  }

  py::str start_{"startIP"};
  py::str end_{"endIP"};
};

using MaybeInteger = std::optional<Integer>;

Calculator make_calculator(const py::object& space, MaybeInteger block_size, const py::object& gateway,
                           MaybeInteger prefix_size, MaybeInteger gateway_index, const py::object& static_prefixes,
                           MaybeInteger quota, const py::object& excluded) {
  const auto plain = [](MaybeInteger number) { return number ? std::optional(number->value) : std::nullopt; };
  IpLayout<> layout{.space = IpPrefix<>::parse(ip_text(space), {{}, "space"}),
                    .block_size = plain(block_size),
                    .prefix_size = plain(prefix_size),
                    .gateway_index = plain(gateway_index),
                    .quota = plain(quota),
                    .excluded = RangeCodec().read(excluded, {{}, "excluded"})};
  if (!gateway.is_none()) layout.gateway = to_address(gateway, {{}, "gateway"});
  if (!static_prefixes.is_none()) {
    if (!is_object(static_prefixes)) throw Error({{}, "static_prefixes"}, "is not a mapping");
    for (const py::handle node : static_prefixes) {
      const std::string field = "static_prefixes." + ip_text(node);
      layout.static_prefixes[ip_text(node)] =
          IpPrefix<>::parse(ip_text(py::object(static_prefixes[node])), {{}, field});
    }
  }
  return Calculator(layout);
}

py::dict allocate_blocks(const Calculator& self, const py::iterable& existing, const std::vector<std::string>& draining,
                         bool relocate) {
  if (PyUnicode_Check(existing.ptr())) throw Error({{}, "existing"}, "is text, not a mapping or a list of clusters");
  const RangeCodec codec;
  const bool with_ranges = is_object(existing);
  std::set<std::string> leaving(draining.begin(), draining.end());
  std::vector<ClusterBlocks<>> clusters;
  for (const py::handle key : existing) {
    if (!PyUnicode_Check(key.ptr())) throw Error({{}, "existing"}, detail::quote(ip_text(key)) + " is not a name");
    ClusterBlocks<>& cluster = clusters.emplace_back();
    cluster.name = PyUnicode_IS_ASCII(key.ptr()) ? key.cast<std::string>() : ip_text(key);
    cluster.draining = leaving.erase(cluster.name) > 0;
    if (with_ranges) cluster.ranges = codec.read(py::object(existing[key]), {"cluster " + cluster.name, "ranges"});
  }
  if (!leaving.empty()) throw Error({{}, "draining"}, detail::quote(*leaving.begin()) + " is not among the clusters");
  const IpAllocation<> allocation = without_gil([&] { return self.allocate(clusters, relocate); }).value();
  py::dict out;
  for (std::size_t at = 0; at < clusters.size(); ++at) out[to_str(clusters[at].name)] = codec.write(allocation[at]);
  return out;
}

const Area ip_area("ip", 2, [](py::module_& module) {
  const py::none none;
  py::class_<Calculator>(module, "ExclusionCalculator")
      .def(py::init(&make_calculator), "space"_a, py::kw_only(), "block_size"_a = none, "gateway"_a = none,
           "prefix_size"_a = none, "gateway_index"_a = none, "static_prefixes"_a = none, "quota"_a = none,
           "excluded"_a = py::tuple())
      .def("allocate", &allocate_blocks, "existing"_a, py::kw_only(), "draining"_a = py::tuple(), "relocate"_a = false)
      .def(
          "exclusions",
          [](const Calculator& self, const py::object& blocks) {
            const RangeCodec codec;
            return codec.write(self.exclusions(codec.read(blocks, {{}, "blocks"})).ranges());
          },
          "blocks"_a)
      .def(
          "report",
          [](const Calculator& self, const std::string& cluster, const py::object& blocks) {
            const BlockReport report = self.report(cluster, RangeCodec().read(blocks, {{}, "blocks"}));
            return py::dict("blocks"_a = report.blocks, "capacity"_a = report.capacity, "findings"_a = report.findings);
          },
          "cluster"_a, "blocks"_a);
});

}  // namespace
}  // namespace gpualloc::python
