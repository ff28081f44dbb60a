#include "events.hpp"

#include <array>
#include <ctime>

#include "log.hpp"

namespace extender {
namespace {

using gpualloc::Json;

std::string timestamp() {
  const std::time_t seconds = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", gmtime_r(&seconds, &parts))};
}

}  // namespace

void Events::record(const gpualloc::Owner& pod, Json event) {
  if (level_ == Level::none || (level_ == Level::warnings && event.at("type") != "Warning")) return;
  event["metadata"]["generateName"] = std::string(pod.name()) + '-';
  event["involvedObject"] = Json::object_t{
      {"apiVersion", "v1"}, {"kind", "Pod"}, {"namespace", pod.ns()}, {"name", pod.name()}, {"uid", pod.uid()}};
  const std::size_t hash = std::hash<std::string>()(dump(event));
  event["source"]["component"] = component_;
  event["firstTimestamp"] = event["lastTimestamp"] = timestamp();
  event["count"] = 1;

  const std::lock_guard lock(mutex_);
  if (const auto now = std::chrono::steady_clock::now(); now > recent_since_ + std::chrono::minutes(5)) {
    recent_.clear();
    recent_since_ = now;
  }
  if (queue_.size() >= 1000 || !recent_.insert(hash).second) return;
  queue_.push_back({.verb = gpualloc::Verb::create,
                    .api_version = "v1",
                    .kind = "Event",
                    .ns = std::string(pod.ns()),
                    .name = std::string(pod.name()),
                    .body = std::move(event)});
  arrived_.notify_one();
}

void Events::send() {
  while (true) {
    std::unique_lock lock(mutex_);
    arrived_.wait(lock, [&] { return !queue_.empty(); });
    const gpualloc::Action next = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    std::ignore = api_->write(next).found();
  }
}

}  // namespace extender
