#pragma once

#include <algorithm>
#include <gpualloc/core/config.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// The members of an object that a reader needs. One without `members` is needed whole; lists are looked through.
struct Shape {
  std::string_view key{};  ///< A literal.
  std::vector<Shape> members{};
  bool unless_bound = false;  ///< It may be left out of an object that is known to have a `spec.nodeName`.

  /// The shape of one member, or null if it is not needed.
  [[nodiscard]] const Shape* find(std::string_view name) const noexcept {
    if (members.empty()) return this;
    for (const Shape& member : members) {
      if (member.key == name) return &member;
    }
    return nullptr;
  }

  /// Adds what `other` needs.
  GPUALLOC_DECL void widen(const Shape& other);
};

/// What `Pod::read`, `Node::read` and `ResourceQuota::read` look at.
GPUALLOC_DECL const Shape& pod_shape();
GPUALLOC_DECL const Shape& node_shape();
GPUALLOC_DECL const Shape& quota_shape();

/// What `read_meta` looks at, and what tells an object's kind.
GPUALLOC_DECL const Shape& meta_shape();

/// The members that are needed of each kind in a listing. Of any other kind, only what names it is read.
class Shapes {
 public:
  GPUALLOC_DECL Shapes();

  /// Every member of every kind.
  [[nodiscard]] GPUALLOC_DECL static Shapes whole();

  GPUALLOC_DECL void widen(std::string_view kind, const Shape& shape);
  GPUALLOC_DECL void widen(const Shapes& other);

  /// While an object's kind is not known, `kind` is empty, and the answer is what any kind needs.
  [[nodiscard]] const Shape& of(std::string_view kind) const noexcept {
    if (kind.empty()) return any_;
    for (const auto& [name, shape] : by_kind_) {
      if (name == kind) return shape;
    }
    return other_;
  }

 private:
  Shape other_;
  Shape any_;
  std::vector<std::pair<std::string, Shape>> by_kind_;
};

}  // namespace gpualloc::detail

#ifndef GPUALLOC_SEPARATE_COMPILATION
#include <gpualloc/kube/impl/shape.ipp>
#endif
