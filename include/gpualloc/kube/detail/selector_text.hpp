#pragma once

#include <gpualloc/kube/detail/selector.hpp>
#include <string>
#include <string_view>

namespace gpualloc::detail {

/// One requirement of kubectl's `-l`, as an expression of a node selector.
inline Json selector_expression(std::string_view text) {
  Json expression;
  const bool negated = text.starts_with('!');
  if (negated) text = trim(text.substr(1));
  const std::size_t end = std::min(text.find_first_of(" !=<>("), text.size());
  expression["key"] = text.substr(0, end);
  const std::string_view rest = trim(text.substr(end));
  const std::size_t sign_end = std::min(rest.find_first_not_of("!=<>"), rest.size());
  const std::string_view sign = rest.substr(0, sign_end);
  const std::string_view word = trim(rest.substr(0, rest.find('(')));
  if (rest.empty()) {
    expression["operator"] = negated ? "DoesNotExist" : "Exists";
  } else if (!negated && (sign == "=" || sign == "==" || sign == "!=" || sign == ">" || sign == "<")) {
    expression["operator"] = sign == "!=" ? "NotIn" : sign == ">" ? "Gt" : sign == "<" ? "Lt" : "In";
    expression["values"].push_back(trim(rest.substr(sign_end)));
  } else if (!negated && (word == "in" || word == "notin") && rest.ends_with(')')) {
    expression["operator"] = word == "in" ? "In" : "NotIn";
    const std::size_t first = rest.find('(') + 1;
    for (const std::string_view value : split(rest.substr(first, rest.size() - first - 1), ','))
      expression["values"].push_back(trim(value));
  } else {
    throw Error({}, quote(rest) + " is not =, !=, in (...) or notin (...)");
  }
  return expression;
}

/// A label selector as kubectl's `-l` takes it: `app=web,tier!=db,zone in (a,b),!spot`. An empty one matches all.
/// @throws Error if it is malformed.
inline ObjectSelector parse_selector(std::string_view text) {
  Json selector = Json::object();
  if (trim(text).empty()) return ObjectSelector::of_labels(Cursor(selector, {}));
  try {
    Json& expressions = selector["nodeSelectorTerms"][0]["matchExpressions"];
    bool in_set = false;
    for (std::size_t first = 0, at = 0; at <= text.size(); ++at) {
      if (at < text.size() && (text[at] == '(' || text[at] == ')')) in_set = text[at] == '(';
      if (at < text.size() && (text[at] != ',' || in_set)) continue;
      expressions.push_back(selector_expression(trim(text.substr(first, at - first))));
      first = at + 1;
    }
    return ObjectSelector::of_nodes(Cursor(selector, {}));
  } catch (const Error& error) {
    throw Error({"selector " + quote(text)}, error.problem());
  }
}

}  // namespace gpualloc::detail
