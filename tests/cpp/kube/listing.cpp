#include <gpualloc/kube/detail/store.hpp>
#include <gpualloc/kube/stream.hpp>
#include <gpualloc/tensor_fusion/host_ports.hpp>
#include <sstream>

#include "support/check.hpp"

using namespace gpualloc;

namespace {

Json page_with(const std::string& name, int port, const std::string& next) {
  Json page = parse_json(R"({"kind": "PodList", "items": [{"spec": {"containers": [{"ports": [{}]}]}}]})");
  page["metadata"]["continue"] = next;
  page["items"][0]["metadata"]["name"] = name;
  page["items"][0]["spec"]["containers"][0]["ports"][0]["hostPort"] = port;
  return page;
}

/// Follows widgets twice over, and writes down what it is told.
class Widgets : public Follower {
 public:
  explicit Widgets(std::vector<std::string>& told) {
    for (const char* member : {"size", "colour"}) {
      follow(detail::followed(
          {"example.com", "Widget", false, detail::Requirement::nothing, {"", {{"spec", {{member}}}}}},
          [member](const Json& object) { return detail::Cursor(object, {})["spec"][member].text(); },
          [&told](const std::string& value, const detail::Arrival&) { told.push_back(value); },
          [&told](const detail::Departure&) { told.emplace_back("gone"); }));
    }
  }
  using Follower::store;

 private:
  void on_expire(Time /*now*/) override {}
  [[nodiscard]] Findings current_findings() const override { return {}; }
};

}  // namespace

TEST_CASE("A listing in steps changes nothing until it is whole") {
  tensor_fusion::HostPorts ports;
  ports.sync(page_with("old", 42000, ""), support::at(0));
  const auto held = [&] { return ports.ports().holdings().size(); };

  Listing cut = ports.begin_listing(support::at(1));
  cut.add(page_with("a", 42001, "more"));
  CHECK_ERROR(cut.finish(), "one page of a listing");
  CHECK_ERROR(cut.add(parse_json(R"({"message": "Unauthorized"})")), "failed request");
  CHECK_ERROR(cut.add(page_with("b", 42002, "")), "already finished or failed");

  Listing whole = ports.begin_listing(support::at(2));
  whole.add(page_with("a", 42001, "more"));
  whole.add(page_with("b", 42002, ""));
  CHECK(held() == 1);
  whole.finish();
  CHECK(held() == 2);
  CHECK(ports.ports().holders(42000).empty());
  CHECK_ERROR(whole.finish(), "already finished or failed");
}

TEST_CASE("A follower tells a kind that is listed as empty from one that was never shown") {
  std::vector<std::string> told;
  Widgets widgets(told);
  widgets.sync(parse_json(R"([{"apiVersion": "other.io/v1", "kind": "Widget", "metadata": {"name": "w"}}])"), {});
  CHECK(widgets.ready());
  CHECK(!widgets.store().shown("Widget"));
  CHECK(widgets.store().skipped() == std::set<std::string>{"Widget.other.io"});
  widgets.sync(parse_json(R"({"apiVersion": "example.com/v1", "kind": "WidgetList", "items": []})"), {});
  CHECK(widgets.store().shown("Widget"));
  CHECK(told.empty());
}

TEST_CASE("One stream feeds several followers, and any of its objects can be had whole") {
  Json widget = parse_json(R"({"kind": "Widget", "metadata": {"name": "w"}, "spec": {"size": 3, "colour": "red"}})");
  widget["unread"] = std::string(200'000, 'x');  // Longer than a piece of the stream.
  std::istringstream input(Json::array({page_with("a", 42001, ""), widget}).dump());
  std::vector<std::string> told;
  Widgets widgets(told);
  tensor_fusion::HostPorts ports;
  Json kept;
  detail::load_listing(std::array<Follower*, 2>{&widgets, &ports}, detail::stream_reader(input), {},
                       [&](const detail::Item& item) {
                         if (item.type.kind != "Widget") return;
                         CHECK(!item.object.contains("unread"));
                         kept = item.whole();
                       });
  CHECK(kept == widget);
  CHECK(ports.ports().holders(42001).size() == 1);
  widgets.sync(Json::array(), support::at(1));
  CHECK(told == std::vector<std::string>{"3", "red", "gone", "gone"});
}
