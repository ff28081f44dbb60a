#pragma once

#include <algorithm>
#include <cstdint>
#include <gpualloc/kube/pod.hpp>
#include <string>
#include <string_view>
#include <vector>

// The messages of a scheduler extender. Requests capitalise their keys.
namespace gpualloc::detail {

inline constexpr Field extender_arguments{"extender arguments"};

/// Whether JSON writes the letter in a string as it is.
constexpr bool is_plain_in_json(char letter) noexcept {
  return static_cast<unsigned char>(letter - ' ') < 0x60 && letter != '"' && letter != '\\';
}

/// The arguments of `filter` and of `prioritize`. Nearly all of their text is a list of thousands of names, so that is
/// cut out and read in place, and the parser gets the rest. A list with anything but plain names is left to the parser.
class NodeCall {
 public:
  /// `text` must outlive it. It reads no more than the names.
  explicit NodeCall(std::string_view text) : text_(text) {
    const std::size_t begin = find_names();
    const std::size_t end = begin == none ? none : read_names(begin);
    cut_ = end != none;
    rest_ = cut_ ? concat(text.substr(0, begin), text.substr(end)) : std::string(text);
  }
  NodeCall(const NodeCall&) = delete;
  NodeCall& operator=(const NodeCall&) = delete;
  ~NodeCall() = default;

  /// The text without the names; empty if they could not be cut out.
  [[nodiscard]] std::string_view rest() const noexcept { return cut_ ? rest_ : std::string_view(); }

  /// Reads the rest. Until then, `names` holds only if there is a `rest`. @throws Error if it is malformed.
  kube::Pod read() {
    parse();
    const Cursor root(tree_, extender_arguments);
    kube::Pod pod = kube::Pod::read(root["Pod"].required().json());
    if (root["Nodes"]) {
      static const Json no_items = Json::array();
      const Cursor items = root["Nodes"]["items"];
      for (const Cursor& node : items.items()) parsed_names_.push_back(node["metadata"]["name"].required().text());
      nodes_ = items ? &items.json() : &no_items;
    } else {
      for (const Cursor& name : root["NodeNames"].required().items()) parsed_names_.push_back(name.text());
      if (cut_ && parsed_names_.empty()) return pod;
    }
    cut_ = false;
    names_.assign(parsed_names_.begin(), parsed_names_.end());
    return pod;
  }

  [[nodiscard]] const std::vector<std::string_view>& names() const noexcept { return names_; }

  /// The Node objects, in the order of `names`, if the scheduler sent them whole; else null.
  [[nodiscard]] const Json* nodes() const noexcept { return nodes_; }

  /// Appends `before`, one of the names without its quotes, and `after`, as JSON.
  void write_name(std::string& out, std::string_view before, std::size_t at, std::string_view after) const {
    if (cut_) return append(out, before, names_[at], after);
    const std::string quoted = dump(Json(names_[at]));
    append(out, before, std::string_view(quoted).substr(1, quoted.size() - 2), after);
  }

 private:
  static constexpr std::size_t none = std::string_view::npos;

  static void append(std::string& out, std::string_view before, std::string_view name, std::string_view after) {
    out.append(before).append(name).append(after);
  }

  void parse() {
    try {
      tree_ = parse_json(rest_, extender_arguments);
    } catch (const Error&) {  // Its place in the whole text is what the sender can find.
      tree_ = parse_json(text_, extender_arguments);
    }
  }

  [[nodiscard]] char letter(std::size_t at) const noexcept { return at < text_.size() ? text_[at] : '\0'; }

  [[nodiscard]] std::size_t skip_blanks(std::size_t at) const noexcept {
    while (letter(at) == ' ' || letter(at) == '\n' || letter(at) == '\r' || letter(at) == '\t') ++at;
    return at;
  }

  /// The place after the `[` of the outermost object's `NodeNames`.
  [[nodiscard]] std::size_t find_names() const noexcept {
    constexpr std::string_view key = "\"NodeNames\"";
    std::int64_t depth = 0;
    for (std::size_t at = 0; at < text_.size(); ++at) {
      if (text_[at] == '{' || text_[at] == '[') ++depth;
      if (text_[at] == '}' || text_[at] == ']') --depth;
      if (text_[at] != '"') continue;
      if (depth == 1 && text_.substr(at).starts_with(key) && letter(skip_blanks(at + key.size())) == ':') {
        const std::size_t value = skip_blanks(skip_blanks(at + key.size()) + 1);
        return letter(value) == '[' ? value + 1 : none;
      }
      for (++at; at < text_.size() && text_[at] != '"'; ++at) at += text_[at] == '\\' ? 1U : 0U;
    }
    return none;
  }

  /// Returns the place of the `]`.
  std::size_t read_names(std::size_t at) {
    names_.reserve((text_.size() - at) / 16);
    for (at = skip_blanks(at); letter(at) == '"'; at = skip_blanks(at + 1)) {
      const char* const first = text_.data() + at + 1;
      const char* const last =
          std::find_if_not(first, text_.data() + text_.size(), [](char one) { return is_plain_in_json(one); });
      at = static_cast<std::size_t>(last - text_.data());
      if (letter(at) != '"') break;
      names_.emplace_back(first, last);
      at = skip_blanks(at + 1);
      if (letter(at) != ',') return letter(at) == ']' ? at : none;
    }
    return none;
  }

  std::string_view text_;
  std::string rest_;
  bool cut_ = false;
  Json tree_;
  std::vector<std::string> parsed_names_;
  std::vector<std::string_view> names_;
  const Json* nodes_ = nullptr;
};

/// Ends a JSON list or object, each of whose parts was written with a comma after it.
inline void close_with(std::string& out, char bracket) {
  if (out.back() == ',') out.pop_back();
  out += bracket;
}

/// The pods that the scheduler would evict from one node.
struct Victims {
  std::string node;
  std::vector<std::string> uids{};
  std::int64_t violations = 0;
};

struct ExtenderPreemptArgs {
  kube::Pod pod;
  std::vector<Victims> victims{};

  /// The victims come by UID, or without `nodeCacheCapable` whole. @throws Error if `args` is malformed.
  static ExtenderPreemptArgs read(const Json& args) {
    const Cursor root(args, extender_arguments);
    ExtenderPreemptArgs read{kube::Pod::read(root["Pod"].required().json())};
    const bool whole = root["NodeNameToMetaVictims"].json().empty();
    for (const auto& [node, those] : root[whole ? "NodeNameToVictims" : "NodeNameToMetaVictims"].members()) {
      Victims& own = read.victims.emplace_back(Victims{std::string(node), {}, those["NumPDBViolations"].integer()});
      for (const Cursor& one : those["Pods"].items())
        own.uids.push_back((whole ? one["metadata"]["uid"] : one["UID"]).required().text());
    }
    return read;
  }
};

/// The scheduler reads the answer to `preempt` by UID, whichever way it asked.
inline std::string preempt_answer(const std::vector<Victims>& kept) {
  std::string out = R"({"NodeNameToMetaVictims":{)";
  for (const Victims& those : kept) {
    out += dump(Json(those.node)) + R"(:{"Pods":[)";
    for (const std::string& uid : those.uids) out += concat(R"({"UID":)", dump(Json(uid)), "},");
    close_with(out, ']');
    out += concat(R"(,"NumPDBViolations":)", those.violations, "},");
  }
  close_with(out, '}');
  return out + '}';
}

struct ExtenderBindArgs {
  Owner pod;
  std::string node;

  /// @throws Error if `args` is malformed.
  static ExtenderBindArgs read(const Json& args) {
    const Cursor root(args, extender_arguments);
    return {Owner(root["PodNamespace"].text("default"), root["PodName"].required().text(), root["PodUID"].text()),
            root["Node"].required().text()};
  }
};

inline Json extender_error(std::string_view message) { return Json::object_t{{"Error", message}}; }

}  // namespace gpualloc::detail
