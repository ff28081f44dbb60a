#pragma once

#include <algorithm>
#include <cstdint>
#include <gpualloc/kube/detail/names.hpp>
#include <gpualloc/kube/meta.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// A label selector or a core `NodeSelector`. Reading either throws `Error` if it is malformed.
class ObjectSelector {
 public:
  /// `matchLabels` and `matchExpressions`. An absent or empty one matches everything.
  static ObjectSelector of_labels(const Cursor& selector) {
    require_only(selector, "matchLabels", "matchExpressions");
    Term term;
    for (const auto& [key, value] : selector["matchLabels"].members()) {
      if (!is_label_key(key)) throw value.error(quote(key) + " is not a label key");
      term.push_back({std::string(key), Test::in, {label_value(value)}});
    }
    for (const Cursor& item : selector["matchExpressions"].items()) term.push_back(read(item, Source::labels));
    ObjectSelector made;
    made.terms_.push_back(std::move(term));
    return made;
  }

  /// `nodeSelectorTerms`, any of which may match. An absent or empty selector, or an empty term, matches nothing.
  static ObjectSelector of_nodes(const Cursor& selector) {
    require_only(selector, "nodeSelectorTerms", "nodeSelectorTerms");
    ObjectSelector made;
    for (const Cursor& one : selector["nodeSelectorTerms"].items()) {
      require_only(one, "matchExpressions", "matchFields");
      Term term;
      for (const Cursor& item : one["matchExpressions"].items()) term.push_back(read(item, Source::node_labels));
      for (const Cursor& item : one["matchFields"].items()) term.push_back(read(item, Source::node_name));
      if (!term.empty()) made.add(std::move(term));
    }
    for (Term& term : made.terms_) std::sort(term.front().values.begin(), term.front().values.end());
    return made;
  }

  [[nodiscard]] bool matches(const TextMap& labels, std::string_view name = {}) const {
    const auto holds = [&](const Requirement& one) { return one.holds(one.of_name ? name : lookup(labels, one.key)); };
    return std::ranges::any_of(terms_, [&](const Term& term) { return std::ranges::all_of(term, holds); });
  }
  [[nodiscard]] bool matches(const kube::Meta& meta) const { return matches(meta.labels, meta.name); }

  /// Narrows a label selector to the objects that have that label, or with `wanted` false to those that do not.
  void require(std::string key, std::string value, bool wanted) {
    terms_.front().push_back({std::move(key), wanted ? Test::in : Test::not_in, {std::move(value)}});
  }

  /// Whether no label but this one bears on a match.
  [[nodiscard]] bool reads_only(std::string_view key) const {
    const auto reads_it = [&](const Requirement& one) { return one.key == key; };
    return std::ranges::all_of(terms_, [&](const Term& term) { return std::ranges::all_of(term, reads_it); });
  }

 private:
  enum class Test : std::uint8_t { in, not_in, exists, absent, above, below };
  enum class Source : std::uint8_t { labels, node_labels, node_name };

  struct Requirement {
    std::string key{};
    Test test{};
    std::vector<std::string> values{};  // Sorted.
    std::int64_t bound = 0;
    bool of_name = false;

    [[nodiscard]] bool holds(std::optional<std::string_view> value) const {
      if (!value) return test == Test::not_in || test == Test::absent;
      if (test == Test::exists || test == Test::absent) return test == Test::exists;
      if (test == Test::in || test == Test::not_in) {
        return std::binary_search(values.begin(), values.end(), *value) == (test == Test::in);
      }
      const auto number = to_integer<std::int64_t>(*value);
      return number && (test == Test::above ? *number > bound : *number < bound);
    }
  };
  using Term = std::vector<Requirement>;

  /// `matchFields` takes one name, so a list of nodes is a term for each. Such neighbours become one term.
  void add(Term term) {
    const auto is_list = [](const Term& one) { return one.size() == 1 && one.front().test == Test::in; };
    const auto source = [](const Term& one) { return std::tie(one.front().key, one.front().of_name); };
    if (terms_.empty() || !is_list(term) || !is_list(terms_.back()) || source(term) != source(terms_.back())) {
      terms_.push_back(std::move(term));
      return;
    }
    for (std::string& value : term.front().values) terms_.back().front().values.push_back(std::move(value));
  }

  /// A misspelt key would otherwise select everything, or nothing, in silence.
  static void require_only(const Cursor& mapping, std::string_view one, std::string_view other) {
    for (const auto& [key, value] : mapping.members()) {
      if (key == one || key == other) continue;
      throw value.error(
          concat("is not a field of this selector; use ", one, one == other ? "" : concat(" or ", other)));
    }
  }

  static std::string label_value(const Cursor& value) {
    std::string text = value.text();
    if (!is_label_value(text)) throw value.expected("a label value");
    return text;
  }

  static Test read_test(const Cursor& name, Source source) {
    const std::string text = name.required().text();
    if (text == "In" || text == "NotIn") return text == "In" ? Test::in : Test::not_in;
    if (source == Source::node_name) throw name.expected("In or NotIn");
    if (text == "Exists" || text == "DoesNotExist") return text == "Exists" ? Test::exists : Test::absent;
    if (source == Source::labels) throw name.expected("In, NotIn, Exists or DoesNotExist");
    if (text == "Gt" || text == "Lt") return text == "Gt" ? Test::above : Test::below;
    throw name.expected("In, NotIn, Exists, DoesNotExist, Gt or Lt");
  }

  static Requirement read(const Cursor& item, Source source) {
    Requirement one{.key = item["key"].required().text(),
                    .test = read_test(item["operator"], source),
                    .of_name = source == Source::node_name};
    if (one.of_name && one.key != "metadata.name") throw item["key"].expected("metadata.name");
    if (!is_label_key(one.key)) throw item["key"].expected("a label key");
    const std::vector<Cursor> values = item["values"].items();
    if (one.test == Test::above || one.test == Test::below) {
      if (values.size() != 1) throw item["values"].error("must hold one whole number");
      one.bound = values.front().required().integer();
      return one;
    }
    const bool takes_values = one.test == Test::in || one.test == Test::not_in;
    if (values.empty() == takes_values)
      throw item["values"].error(takes_values ? "must not be empty" : "must be empty");
    for (const Cursor& value : values) one.values.push_back(one.of_name ? value.text() : label_value(value));
    std::sort(one.values.begin(), one.values.end());
    return one;
  }

  std::vector<Term> terms_;  // Any term, with all of its requirements.
};

}  // namespace gpualloc::detail
