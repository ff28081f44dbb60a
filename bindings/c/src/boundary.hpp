#pragma once

// What crosses the C interface: handles, text, and results in place of exceptions.

#include <gpualloc.h>

#include <cstdint>
#include <cstring>
#include <functional>
#include <gpualloc/core/result.hpp>
#include <gpualloc/kube/admission.hpp>
#include <gpualloc/kube/follower.hpp>
#include <initializer_list>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

/// Only what it points to ever changes.
struct gpualloc_handle {  // NOLINT(readability-identifier-naming)
  const std::string_view* kind = nullptr;
  std::shared_ptr<void> base{};  ///< What `value` refers to, such as an extender's cluster. They share the lock.
  std::shared_ptr<void> value{};
  std::shared_ptr<std::mutex> lock{};
  gpualloc::Follower* follower = nullptr;
  std::function<std::vector<gpualloc::Finding>()> findings{};
  std::function<gpualloc::Admission(const gpualloc::Json&, const gpualloc::AdmissionOptions&, gpualloc::Time)> admit{};
};

namespace gpualloc::c {

using detail::Cursor;

/// The name of a type that a handle can hold. Its address tells the types apart.
template <class T>
inline constexpr std::string_view kind_name = T::has_no_handle;

[[noreturn]] void throw_wrong_kind(const gpualloc_handle* handle, std::string_view wanted);

template <class T>
bool holds(const gpualloc_handle* handle) noexcept {
  return handle != nullptr && handle->kind == &kind_name<T>;
}

/// A handle's object, under its lock for as long as this lives.
template <class T>
class Held {
 public:
  Held(const gpualloc_handle& handle, T* value) : lock_(*handle.lock), value_(value) {}
  T* operator->() const noexcept { return value_; }
  T& operator*() const noexcept { return *value_; }

 private:
  std::scoped_lock<std::mutex> lock_;
  T* value_;
};

/// For an object that threads may share as it is. @throws Error unless the handle holds a `T`, as do the next two.
template <class T>
T& unlocked(const gpualloc_handle* handle) {
  if (!holds<T>(handle)) throw_wrong_kind(handle, kind_name<T>);
  return *static_cast<T*>(handle->value.get());
}

template <class T>
Held<T> locked(const gpualloc_handle* handle) {
  T& value = unlocked<T>(handle);
  return {*handle, &value};
}

Held<Follower> locked_follower(const gpualloc_handle* handle);

/// A handle that shares the lock of `base`, if there is one, and keeps its object alive.
template <class T>
gpualloc_handle handle_of(const std::shared_ptr<T>& value, const gpualloc_handle* base = nullptr) {
  gpualloc_handle handle{.kind = &kind_name<T>, .value = value};
  handle.lock = base == nullptr ? std::make_shared<std::mutex>() : base->lock;
  if (base != nullptr) handle.base = base->base ? base->base : base->value;
  if constexpr (std::is_base_of_v<Follower, T>) handle.follower = value.get();
  if constexpr (requires { value->findings(); }) handle.findings = [own = value.get()] { return own->findings(); };
  return handle;
}

/// The result for the exception that is being handled.
gpualloc_result failure() noexcept;

inline gpualloc_result number(std::int64_t value) noexcept { return {GPUALLOC_OK, value, nullptr, 0}; }
inline gpualloc_result done() noexcept { return number(0); }
gpualloc_result text_answer(std::string_view json);
gpualloc_result answer(const Json& json);
gpualloc_result refused(const Refusal& refusal);

/// A refusal is an everyday outcome, so it is not thrown.
template <class T>
gpualloc_result number(const Result<T>& result) {
  return result ? number(static_cast<std::int64_t>(*result)) : refused(result.refusal());
}
inline gpualloc_result done(const Result<>& result) { return result ? done() : refused(result.refusal()); }
template <class T>
gpualloc_result answer(const Result<T>& result) {
  return result ? answer(Json(*result)) : refused(result.refusal());
}

/// Every function of the interface is one call of this, or of `make`.
template <class Work>
gpualloc_result guarded(Work work) noexcept {
  try {
    return work();
  } catch (...) {
    return failure();
  }
}

/// What a function whose name ends in `_new` has made, and what it says about that.
struct Made {
  gpualloc_handle handle;
  Json description{};
};

gpualloc_result hand_out(Made made, gpualloc_handle** out);

template <class Work>
gpualloc_result make(gpualloc_handle** out, Work work) noexcept {
  return guarded([&] {
    if (out == nullptr) throw Error({{}, "made"}, "is null");
    *out = nullptr;
    return hand_out(Made{work()}, out);
  });
}

// Each of these readers throws `Error`, naming `what`.

inline std::string_view bytes_of(gpualloc_text text, std::string_view what) {
  if (text.data == nullptr && text.size != 0) throw Error({{}, what}, "is null, and its size is not 0");
  return text.size == 0 ? std::string_view("") : std::string_view(text.data, text.size);
}

/// Eight letters a step, since every call for a port has four names.
inline bool is_ascii(std::string_view text) noexcept {
  std::uint64_t seen = 0;
  const auto see = [&](std::size_t at) {
    std::uint64_t word = 0;
    std::memcpy(&word, text.data() + at, sizeof word);
    seen |= word;
  };
  if (text.size() < 8) {
    for (const char letter : text) seen |= static_cast<unsigned char>(letter);
  } else {
    for (std::size_t at = 0; at + 8 < text.size(); at += 8) see(at);
    see(text.size() - 8);
  }
  return (seen & 0x8080808080808080U) == 0;
}

void require_utf8(std::string_view text, std::string_view what);

inline std::string_view name_of(gpualloc_text text, std::string_view what) {
  const std::string_view name = bytes_of(text, what);
  if (!is_ascii(name)) require_utf8(name, what);
  return name;
}

inline std::optional<std::string_view> optional_name(gpualloc_text text, std::string_view what) {
  return text.size == 0 ? std::nullopt : std::optional(name_of(text, what));
}

inline Owner owner_of(const gpualloc_owner& owner) {
  return {name_of(owner.ns, "namespace"), name_of(owner.name, "name"), name_of(owner.uid, "uid")};
}

inline Time time_of(std::int64_t nanoseconds, std::string_view what = "now") {
  if (nanoseconds < 0) throw Error({{}, what}, detail::concat(nanoseconds, " ns is before 1970"));
  return Time(Duration(nanoseconds));
}

Json json_of(gpualloc_text text, std::string_view what);
/// Null for empty text.
Json optional_json(gpualloc_text text, std::string_view what);
Json::array_t array_of(gpualloc_text text, std::string_view what);
/// Only the members that the allocators read.
Json pod_members(gpualloc_text text);
kube::Pod pod_of(gpualloc_text text);
std::vector<std::string> names_in(const Cursor& list);
/// Empty if the list is absent.
std::optional<std::vector<std::string>> optional_names(const Cursor& list);

/// A mapping with none but the `known` keys; empty text is an empty one.
class Options {
 public:
  Options(gpualloc_text text, std::initializer_list<std::string_view> known, std::string_view what = "options");
  Cursor operator[](std::string_view key) const { return Cursor(json_, {what_})[key]; }

 private:
  Json json_;
  std::string_view what_;
};

/// @throws Error if `mapping` has a key that is not `known`.
void require_known(const Cursor& mapping, std::initializer_list<std::string_view> known);

/// The node names that an option lists, which must outlive their use as `Candidates`.
struct Among {
  std::optional<std::vector<std::string>> names;

  explicit Among(const Cursor& list) : names(optional_names(list)) {}
  [[nodiscard]] std::optional<std::span<const std::string>> candidates() const { return names; }
};

/// Gives a follower a listing. Only its last step takes the lock for long.
std::vector<Action> sync(const gpualloc_handle* follower, gpualloc_text objects, const Listed& listed, Time now);

/// `"off"` is none, and an absent range the default.
std::optional<std::string> port_range_in(const Cursor& range, std::string_view otherwise);
std::vector<std::uint16_t> ports_in(const Cursor& list);
std::uint16_t port_of(std::int64_t number);

Json data_of(const Owner& owner);
Json data_of(const Finding& finding);
Json data_of(std::optional<Reason> reason);
Json data_of(const TextMap& map);
Json data_of(const Admission& admission);

template <class Item>
Json data_of(const std::vector<Item>& items) {
  Json out = Json::array();
  for (const Item& item : items) out.push_back(data_of(item));
  return out;
}

}  // namespace gpualloc::c
