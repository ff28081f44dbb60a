// Must not compile: each optional member here is wrong, and the compiler must name them all. test_install.py checks it.

#include <gpualloc/placement/fleet.hpp>
#include <gpualloc/vendors/vendor.hpp>

using namespace gpualloc;

struct WrongFlags : Sharing {
  bool prunable = true;
  bool scores_share = true;
};

struct WrongPolicy final : Sharing {
  bool choose(auto& search);  // Not const.
  float score(Outcome& outcome) const;
  static std::int64_t fewest(const Request& request);
  std::int64_t cores_of(const Device& device) const;
};

struct WrongStrategy {
  bool local = true;
  double score(const NodeState& node, const Workload& workload, std::span<const Pick> picks) const;
  void rank(const NodeState& node, const Workload& workload, std::span<const Pick> picks, std::span<double> ranks);
  bool observe(const Workload& workload);
};

struct WrongDialect : Described {
  std::vector<Device> inventory(const kube::Node& node);
  std::optional<Request> request(const Demand& demand);
  bool admit(kube::PodEdit& edit) const;
  Amounts charge(const Request& request) const;
  void write(std::string& record, const Grant& grant) const;
  void annotate(TextMap& annotations, const Placed& placed) const;
  void read(const kube::Pod& pod, std::vector<Grant>& grants);
  Amounts capacity(Device& device) const;
};

void use(const WrongPolicy& policy, const WrongDialect& dialect, Fleet& fleet) {
  const AnyPolicy one(policy);
  const AnyPolicy other(WrongFlags{});
  const Vendor vendor(dialect);
  fleet.set_strategy(WrongStrategy());
}
