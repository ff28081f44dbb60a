#include <gpualloc/ports.hpp>
#include <memory>

#include "holdings.hpp"

namespace gpualloc::python {
namespace {

using Bitmap = PortBitmap<>;
using Ports = Shared<PortAllocator>;
using Node = PortAllocator::Node;

/// A number that is no port is in no range.
Port or_zero(Integer number) { return number >= 1 && number <= 65535 ? static_cast<Port>(number.value) : Port{0}; }

void bind_bitmap(py::module_& module) {
  using Self = Shared<Bitmap>;
  py::class_<Self>(module, "PortBitmap")
      .def(py::init([](Integer first, Integer last) { return std::make_unique<Self>(first.value, last.value); }),
           "first"_a, "last"_a)
      .def("allocate", locked<Bitmap>(&Bitmap::allocate))
      .def(
          "take", [](Self& self, Integer port) { return self->take(or_zero(port)); }, "port"_a)
      .def(
          "release", [](Self& self, Integer port) { return self->release(or_zero(port)); }, "port"_a)
      .def(
          "is_free", [](Self& self, Integer port) { return self->is_free(or_zero(port)); }, "port"_a)
      .def("words", locked<Bitmap>(&Bitmap::words))
      .def_property_readonly("free_count", locked<Bitmap>(&Bitmap::free_count))
      .def_property_readonly("range", locked<Bitmap>(&Bitmap::range));
}

using RangeText = std::optional<std::string_view>;

std::unique_ptr<Ports> make_allocator(RangeText node_range, RangeText cluster_range, const py::iterable& excluded) {
  const auto range = [](RangeText text, std::string_view option) {
    return text ? std::optional(PortRange::parse(*text, {"port allocator", option})) : std::nullopt;
  };
  const std::vector<Port> ports = to_ports(excluded, {"port allocator", "excluded"});
  return std::make_unique<Ports>(range(node_range, "node_range"), range(cluster_range, "cluster_range"), ports);
}

void bind_allocator(py::module_& module) {
  const auto node = "node"_a = py::none();
  const auto deadline = "deadline"_a = py::none();
  py::class_<Ports>(module, "PortAllocator")
      .def(py::init(&make_allocator), "node_range"_a = "40000-41999", "cluster_range"_a = "42000-61999",
           "excluded"_a = py::tuple())
      .def(
          "assign",
          [](Ports& self, const Owner& owner, Node at, Deadline until) { return self->assign(owner, at, until.time); },
          "owner"_a, node, py::kw_only(), deadline)
      .def(
          "assign_many",
          [](Ports& self, const Owner& owner, Integer count, Node at, bool consecutive, Deadline until) {
            return self->assign_many(owner, count, at, consecutive, until.time);
          },
          "owner"_a, "count"_a, node, py::kw_only(), "consecutive"_a = false, deadline)
      .def(
          "take",
          [](Ports& self, const Owner& owner, Integer port, Node at, Deadline until) {
            return self->take(owner, to_port(port), at, until.time);
          },
          "owner"_a, "port"_a, node, py::kw_only(), deadline)
      .def("confirm", locked<PortAllocator>(&PortAllocator::confirm), "owner"_a)
      .def(
          "restore",
          [](Ports& self, const Owner& owner, Integer port, Node at) {
            return self->restore(owner, to_port(port), at);
          },
          "owner"_a, "port"_a, node)
      .def(
          "release",
          [](Ports& self, const Owner& owner, std::optional<Integer> port, Node at) -> Result<bool> {
            if (port) return self->release(owner, to_port(*port), at);
            if (at) throw Error({detail::pod_label(owner), "port"}, "is missing, and a node is given");
            return self->release(owner);
          },
          "owner"_a, "port"_a = py::none(), node)
      .def("cancel", locked<PortAllocator>(&PortAllocator::cancel), "owner"_a)
      .def(
          "expire", [](Ports& self, Now now) { return self->expire(clock(now)); }, "now"_a = py::none())
      .def("drop_node", locked<PortAllocator>(&PortAllocator::drop_node), "node"_a)
      .def("release_when_gone", locked<PortAllocator>(&PortAllocator::release_when_gone), "owner"_a)
      .def("leaving", locked<PortAllocator>(&PortAllocator::leaving))
      .def("looked_up", locked<PortAllocator>(&PortAllocator::looked_up), "owner"_a, "found_uid"_a)
      .def(
          "holders", [](Ports& self, Integer port, Node at) { return self->holders(to_port(port), at); }, "port"_a,
          node)
      .def("ports", locked<PortAllocator>(&PortAllocator::ports), "owner"_a, node)
      .def("holdings", [](Ports& self) { return self->holdings(); })
      .def("free_count", locked<PortAllocator>(&PortAllocator::free_count), node)
      .def(
          "bitmap", [](Ports& self, Node at) { return std::make_unique<Shared<Bitmap>>(self->bitmap(at)); }, node)
      .def_property_readonly("node_range", locked<PortAllocator>(&PortAllocator::node_range))
      .def_property_readonly("cluster_range", locked<PortAllocator>(&PortAllocator::cluster_range))
      .def_property_readonly("findings", locked<PortAllocator>(&PortAllocator::findings));
}

const Area ports_area("ports", 2, [](py::module_& module) {
  bind_bitmap(module);
  bind_allocator(module);
  module.attr("PORT_RELEASE_SCHEDULE") = RetrySchedule(port_release_schedule);
});

}  // namespace
}  // namespace gpualloc::python
