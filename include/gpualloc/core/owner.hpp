#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <gpualloc/core/error.hpp>
#include <string>
#include <string_view>
#include <utility>

namespace gpualloc {

/// The object that holds something: a namespace and name, and the UID once it is known.
/// Sixteen bytes and one allocation, since an allocator keeps one for every holding.
class Owner {
 public:
  /// @throws Error if `name` is empty or a part is longer than 255 bytes.
  Owner(std::string_view ns, std::string_view name, std::string_view uid = {})
      : ns_size_(size_of(ns, "namespace")), name_size_(size_of(name, "name")), uid_size_(size_of(uid, "uid")) {
    if (name.empty()) throw Error({"owner", "name"}, "\"\" is not a name");
    text_ = new char[size()];
    char* end = std::copy_n(ns.data(), ns.size(), text_);
    end = std::copy_n(name.data(), name.size(), end);
    std::copy_n(uid.data(), uid.size(), end);
    hash_ = static_cast<std::uint32_t>(detail::TextHash{}({text_, ns.size() + name.size()}));
  }
  Owner(const Owner& other)
      : text_(new char[other.size()]),
        hash_(other.hash_),
        ns_size_(other.ns_size_),
        name_size_(other.name_size_),
        uid_size_(other.uid_size_) {
    std::copy_n(other.text_, size(), text_);
  }
  Owner(Owner&& other) noexcept { swap(other); }
  Owner& operator=(Owner other) noexcept {
    swap(other);
    return *this;
  }
  ~Owner() { delete[] text_; }

  [[nodiscard]] std::string_view ns() const noexcept { return {text_, ns_size_}; }
  [[nodiscard]] std::string_view name() const noexcept { return {text_ + ns_size_, name_size_}; }
  [[nodiscard]] std::string_view uid() const noexcept { return {text_ + ns_size_ + name_size_, uid_size_}; }

  /// Whether both are the same object: equal namespace and name, and equal UIDs if both are known.
  [[nodiscard]] bool is(const Owner& other) const noexcept {
    return is_namesake(other) && (uid_size_ == 0 || other.uid_size_ == 0 || uid() == other.uid());
  }
  [[nodiscard]] bool is_namesake(const Owner& other) const noexcept {
    return hash_ == other.hash_ && name() == other.name() && ns() == other.ns();
  }

  /// Of the namespace and name only, so that namesakes meet in a table.
  [[nodiscard]] std::size_t hash() const noexcept { return hash_; }

  friend bool operator==(const Owner& a, const Owner& b) noexcept { return a.is_namesake(b) && a.uid() == b.uid(); }
  friend std::strong_ordering operator<=>(const Owner& a, const Owner& b) noexcept {
    if (a.ns() != b.ns()) return a.ns() <=> b.ns();
    return a.name() != b.name() ? a.name() <=> b.name() : a.uid() <=> b.uid();
  }

 private:
  static std::uint8_t size_of(std::string_view part, std::string_view what) {
    if (part.size() > 255) throw Error({"owner", what}, detail::quote(part) + " is longer than 255 bytes");
    return static_cast<std::uint8_t>(part.size());
  }
  [[nodiscard]] std::size_t size() const noexcept { return std::size_t{ns_size_} + name_size_ + uid_size_; }
  void swap(Owner& other) noexcept {
    std::swap(text_, other.text_);
    std::swap(hash_, other.hash_);
    std::swap(ns_size_, other.ns_size_);
    std::swap(name_size_, other.name_size_);
    std::swap(uid_size_, other.uid_size_);
  }

  char* text_ = nullptr;  // The three parts, back to back. Owned; <memory> would double this header's compile time.
  std::uint32_t hash_ = 0;
  std::uint8_t ns_size_ = 0;
  std::uint8_t name_size_ = 0;
  std::uint8_t uid_size_ = 0;
};

/// `namespace/name`, safe to print.
inline std::string to_string(const Owner& owner) {
  return detail::printable(detail::concat(owner.ns(), owner.ns().empty() ? "" : "/", owner.name()));
}

namespace detail {

/// Hash and equality for a table keyed by namespace and name.
struct ByName {
  std::size_t operator()(const Owner& owner) const noexcept { return owner.hash(); }
  bool operator()(const Owner& a, const Owner& b) const noexcept { return a.is_namesake(b); }
};

inline std::string pod_label(const Owner& owner) { return "pod " + to_string(owner); }

inline std::string with_uid(const Owner& owner) {
  return owner.uid().empty() ? to_string(owner) : concat(to_string(owner), " (uid ", printable(owner.uid()), ')');
}

}  // namespace detail
}  // namespace gpualloc
