// The parsers of short texts. Each input goes to all of them.

#include <arpa/inet.h>

#include <ctime>
#include <gpualloc/cluster/detail/backends/hami/workloads.hpp>
#include <gpualloc/ip/range.hpp>
#include <gpualloc/tensor_fusion/detail/duration.hpp>
#include <gpualloc/tensor_fusion/detail/shown_ports.hpp>

#include "../target.hpp"

namespace fuzz::values {
namespace {

bool quantity(std::string_view text) {
  const auto read = attempt([&] { return Quantity(text); });
  const auto milli = attempt([&] { return detail::parse_milli(text); });
  require(read || !milli, "the quick way to an amount takes only quantities");
  if (!read) return false;
  require(Quantity(to_string(*read)) == *read, "a quantity reads back");
  require(!read->is_whole() || Quantity(read->value()) == *read, "a whole quantity is its value");
  const auto exact = attempt([&] { return read->milli_value(); });
  require(!exact || !milli || *milli == *exact, "an amount is in thousandths");
  return true;
}

bool timestamp(std::string_view text) {
  const auto civil = detail::parse_civil(text, ' ');
  if (civil && text > "1680" && text < "2260") {
    require(detail::format_civil(*civil, ' ') == text, "a civil time is written as it was read");
    std::tm parts{};
    require(strptime(std::string(text).c_str(), "%Y-%m-%d %H:%M:%S", &parts) != nullptr, "strptime reads it");
    require(timegm(&parts) == detail::unix_seconds(*civil), "it is the time that timegm gives");
  }
  const auto time = detail::parse_rfc3339(text);
  if (time && text > "1681" && text < "2259") {
    require(detail::parse_rfc3339(detail::format_rfc3339(*time)) == std::chrono::floor<std::chrono::seconds>(*time),
            "a time reads back");
  }
  const auto duration = detail::tf_duration(text);
  if (duration)
    require(detail::tf_duration(detail::concat(duration->count(), "ns")) == duration, "a duration reads back");
  return civil || time || duration;
}

bool ports(std::string_view text) {
  const auto port = attempt([&] { return parse_port(text); });
  if (port) require(*port == std::stoul(std::string(text)), "a port is what stoul reads");
  const auto range = attempt([&] { return PortRange::parse(text); });
  if (range) require(PortRange::parse(to_string(*range)) == *range, "a port range reads back");
  const auto flag = attempt([&] { return detail::parse_port_flag(text, {}); });
  if (range && range->size() > 1) require(flag == PortRange(range->first(), range->last() - 1), "a flag omits its end");
  return port || range || flag;
}

/// The C library's reading of an address.
std::optional<detail::Uint128> by_inet_pton(int family, std::string_view text) {
  std::array<unsigned char, 16> bytes{};
  if (detail::contains(text, {"\0", 1}) || inet_pton(family, std::string(text).c_str(), bytes.data()) != 1) return {};
  detail::Uint128 value = 0;
  for (std::size_t at = 0; at < (family == AF_INET ? 4 : 16); ++at) value = (value << 8U) | bytes.at(at);
  return value;
}

template <class Value>
bool reads_back(std::string_view text) {
  const auto read = attempt([&] { return Value::parse(text); });
  if (read) require(Value::parse(to_string(*read)) == *read, "an address, range or CIDR reads back");
  return read.has_value();
}

template <class Family>
bool addresses(std::string_view text) {
  const bool address = reads_back<IpAddress<Family>>(text);
  const bool prefix = reads_back<IpPrefix<Family>>(text);
  const bool range = reads_back<IpRange<Family>>(text);
  require(range || (!address && !prefix), "an address or a CIDR is a range");
  return range;
}

bool addresses(std::string_view text) {
  require(detail::parse_ipv4(text) == by_inet_pton(AF_INET, text), "IPv4 reads as by inet_pton");
  require(detail::parse_ipv6(text) == by_inet_pton(AF_INET6, text), "IPv6 reads as by inet_pton");
  const bool any = addresses<AnyIp>(text);
  require(any == (addresses<Ipv4>(text) || addresses<Ipv6>(text)), "the families together read what AnyIp does");
  return any;
}

bool preferences(std::string_view text) {
  const auto weights = attempt([&] { return Weights::parse(text); });
  if (weights) {
    const auto& [slot, core, memory] = *weights;
    require(Weights::parse(detail::concat("slot=", slot, ",core=", core, ",memory=", memory)) == weights,
            "weights read back");
  }
  const DevicePolicy policy = DevicePolicy::parse(text);
  require(!policy.mutex || detail::contains(text, "mutex"), "only its name asks for idle devices");
  return weights || policy != DevicePolicy();
}

/// The text as a lock, and as the name of a pod that takes one.
bool node_lock(std::string_view text) {
  const std::array keys{std::string(hami::lock_key)};
  const auto exists = [](const Owner&) { return true; };
  kube::Meta node{.name = "n"};
  attempt([&] {
    const Owner pod("ml", text.substr(0, 253));
    node.annotations[keys[0]] = detail::lock_node(node, keys, pod, now, default_lock_expiry, exists)
                                    ->value()
                                    .body["metadata"]["annotations"][keys[0]];
    const auto written = detail::NodeLock::parse(node.annotations[keys[0]]);
    require(written && written->holder == pod && written->since == now, "a lock reads back");
    return true;
  });
  node.annotations[keys[0]] = text;
  const auto taken = detail::lock_node(node, keys, Owner("ml", "other"), now, default_lock_expiry, exists);
  const auto lock = detail::NodeLock::parse(text);
  require(taken || lock, "an unreadable lock stops nobody");
  require_plain(!taken ? taken.refusal().message : *taken ? (*taken)->reason : "");
  return lock.has_value();
}

bool check(std::string_view text) {
  const std::string shown = detail::printable(text, SIZE_MAX);
  require(Json::parse(Json(shown).dump()) == shown, "printable text is UTF-8");
  require(std::ranges::none_of(shown, [](unsigned char letter) { return letter < ' '; }), "it has no controls");
  return std::ranges::count(std::array{quantity(text), timestamp(text), ports(text), addresses(text), preferences(text),
                                       node_lock(text)},
                            true) > 0;
}

const Registration registration("values", check);

}  // namespace
}  // namespace fuzz::values
