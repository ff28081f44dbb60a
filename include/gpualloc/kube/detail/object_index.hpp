#pragma once

#include <functional>
#include <gpualloc/kube/json.hpp>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace gpualloc::detail {

/// A way to look up the objects of one kind, as client-go's indexers are. Equal names promise equal functions.
struct ObjectIndex {
  std::string kind;
  std::string name;
  std::function<std::vector<std::string>(const Json&)> values;  ///< It must not throw for a malformed object.
};

/// The indexes of one kind's objects. Each is built when it is first asked for, and kept up from then on.
/// Threads may share `find`.
template <class Name>
class ObjectIndexes {
 public:
  ObjectIndexes() = default;
  ~ObjectIndexes() = default;
  /// A copy builds its own.
  ObjectIndexes(const ObjectIndexes& /*other*/) noexcept {}
  ObjectIndexes& operator=(const ObjectIndexes& other) noexcept {
    if (this != &other) built_.clear();
    return *this;
  }

  void add(const Name& name, const Json& object) {
    for (auto& [title, index] : built_) index.add(name, object);
  }

  void remove(const Name& name, const Json& object) {
    for (auto& [title, index] : built_) {
      for (const std::string& value : index.values(object)) {
        index.names[value].erase(name);
        if (index.names[value].empty()) index.names.erase(value);
      }
    }
  }

  /// `objects` maps the name of each object of the kind to it.
  template <class Objects>
  [[nodiscard]] const std::set<Name>& find(const ObjectIndex& wanted, std::string_view value,
                                           const Objects& objects) const {
    static const std::set<Name> none;
    const std::scoped_lock lock(building_);
    auto index = built_.find(wanted.name);
    if (index == built_.end()) {
      Built made{wanted.values};
      for (const auto& [name, object] : objects) made.add(name, object);
      index = built_.emplace(wanted.name, std::move(made)).first;
    }
    const auto found = index->second.names.find(value);
    return found == index->second.names.end() ? none : found->second;
  }

 private:
  struct Built {
    decltype(ObjectIndex::values) values;
    std::map<std::string, std::set<Name>, std::less<>> names{};

    void add(const Name& name, const Json& object) {
      for (const std::string& value : values(object)) names[value].insert(name);
    }
  };

  mutable std::mutex building_;
  mutable std::map<std::string, Built> built_;
};

}  // namespace gpualloc::detail
