#include "boundary.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <gpualloc/kube/detail/parse_shaped.hpp>
#include <gpualloc/kube/detail/read_stream.hpp>
#include <gpualloc/ports/range.hpp>
#include <istream>
#include <new>
#include <streambuf>

namespace gpualloc::c {
namespace {

static_assert(GPUALLOC_C_VERSION == GPUALLOC_VERSION);
static_assert(Time(Duration(GPUALLOC_NEVER)) == never);

/// Stands in front of all that is handed out, so that one function can free it.
struct alignas(std::max_align_t) Prefix {
  bool is_handle;
};

void* allocate(std::size_t size, bool is_handle) {
  return new (::operator new(sizeof(Prefix) + size)) Prefix{is_handle} + 1;
}

gpualloc_result problem(gpualloc_status status, std::string_view message, Json members = {}) {
  members["message"] = message;
  gpualloc_result result = answer(members);
  result.status = status;
  return result;
}

/// The parser would take a NUL for the end.
std::string_view json_text(gpualloc_text text, std::string_view what) {
  const std::string_view bytes = bytes_of(text, what);
  if (const std::size_t at = bytes.find('\0'); at != std::string_view::npos)
    throw Error({what}, detail::concat("not valid JSON: byte ", at + 1, " is a NUL"));
  return bytes;
}

/// The caller's text as a stream, which only reads.
struct TextBuffer : std::streambuf {
  explicit TextBuffer(std::string_view text) {
    char* const first = const_cast<char*>(text.data());
    setg(first, first, first + text.size());
  }
};

}  // namespace

void throw_wrong_kind(const gpualloc_handle* handle, std::string_view wanted) {
  throw Error({{}, "handle"}, detail::concat("is ", handle == nullptr ? "null" : *handle->kind, ", not ", wanted));
}

Held<Follower> locked_follower(const gpualloc_handle* handle) {
  if (handle == nullptr || handle->follower == nullptr) throw_wrong_kind(handle, "a follower");
  return {*handle, handle->follower};
}

gpualloc_result text_answer(std::string_view json) {
  char* const text = static_cast<char*>(allocate(json.size() + 1, false));
  text[json.copy(text, json.size())] = '\0';
  return {GPUALLOC_OK, 0, text, json.size()};
}

gpualloc_result answer(const Json& json) { return text_answer(detail::dump(json)); }

gpualloc_result refused(const Refusal& refusal) {
  Json members;
  members["reason"] = to_string(refusal.reason);
  members["wanted"] = refusal.wanted;
  members["free"] = refusal.free;
  return problem(GPUALLOC_REFUSED, refusal.message, std::move(members));
}

gpualloc_result failure() noexcept {
  try {
    try {
      throw;
    } catch (const Error& error) {
      Json members;
      members["object"] = error.object();
      members["field"] = error.field();
      return problem(GPUALLOC_INVALID, error.what(), std::move(members));
    } catch (const Refused& cause) {
      return refused(cause.refusal());
    } catch (const std::exception& cause) {
      return problem(GPUALLOC_FAILED, cause.what());
    }
  } catch (...) {
    return {GPUALLOC_FAILED, 0, nullptr, 0};
  }
}

gpualloc_result hand_out(Made made, gpualloc_handle** out) {
  std::unique_ptr<gpualloc_handle, void (*)(void*)> handle(
      new (allocate(sizeof(gpualloc_handle), true)) gpualloc_handle(std::move(made.handle)), gpualloc_free);
  const gpualloc_result result = made.description.is_null() ? done() : answer(made.description);
  *out = handle.release();
  return result;
}

void require_utf8(std::string_view text, std::string_view what) {
  for (std::string_view rest = text; !rest.empty();) {
    const std::size_t length = detail::utf8_length(rest);
    if (length == 0) throw Error({{}, what}, detail::quote(text) + " is not UTF-8");
    rest.remove_prefix(length);
  }
}

Json json_of(gpualloc_text text, std::string_view what) { return parse_json(json_text(text, what), {what}); }

Json optional_json(gpualloc_text text, std::string_view what) { return text.size == 0 ? Json() : json_of(text, what); }

Json::array_t array_of(gpualloc_text text, std::string_view what) {
  Json list = json_of(text, what);
  if (!list.is_array()) throw Cursor(list, {what}).expected("a list");
  return std::move(list.get_ref<Json::array_t&>());
}

Json pod_members(gpualloc_text text) {
  return detail::parse_shaped(json_text(text, "pod"), detail::pod_shape(), {"pod"});
}

kube::Pod pod_of(gpualloc_text text) { return kube::Pod::read(pod_members(text)); }

std::vector<std::string> names_in(const Cursor& list) {
  std::vector<std::string> names;
  for (const Cursor& name : list.items()) names.push_back(name.required().text());
  return names;
}

std::optional<std::vector<std::string>> optional_names(const Cursor& list) {
  return list ? std::optional(names_in(list)) : std::nullopt;
}

void require_known(const Cursor& mapping, std::initializer_list<std::string_view> known) {
  for (const auto& [key, value] : mapping.members()) {
    if (std::ranges::find(known, key) == known.end()) throw value.error("is not one of " + detail::join(known, ", "));
  }
}

Options::Options(gpualloc_text text, std::initializer_list<std::string_view> known, std::string_view what)
    : json_(optional_json(text, what)), what_(what) {
  require_known(Cursor(json_, {what_}), known);
}

std::vector<Action> sync(const gpualloc_handle* follower, gpualloc_text objects, const Listed& listed, Time now) {
  Listing listing = locked_follower(follower)->begin_listing(now, listed);
  TextBuffer buffer(json_text(objects, "listing"));
  std::istream input(&buffer);
  detail::ListingCheck check;
  detail::read_stream(input, follower->follower->shapes(), check,
                      [&](const detail::Item& item) { listing.add(item.object, item.type); });
  const detail::Extent extent = check.finish();
  const Held<Follower> held = locked_follower(follower);
  return listing.finish(extent);
}

std::optional<std::string> port_range_in(const Cursor& range, std::string_view otherwise) {
  return range.text() == "off" ? std::nullopt : std::optional(range.text(otherwise));
}

std::vector<Port> ports_in(const Cursor& list) {
  std::vector<Port> ports;
  for (const Cursor& port : list.items()) ports.push_back(port.parse(parse_port));
  return ports;
}

Port port_of(std::int64_t number) { return parse_port(std::to_string(number), {{}, "port"}); }

Json data_of(const Owner& owner) {
  Json out;
  out["namespace"] = owner.ns();
  out["name"] = owner.name();
  out["uid"] = owner.uid();
  return out;
}

Json data_of(const Finding& finding) {
  Json out;
  out["code"] = finding.code;
  out["object"] = finding.object;
  out["field"] = finding.field;
  out["message"] = finding.message;
  out["others"] = finding.others;
  return out;
}

Json data_of(std::optional<Reason> reason) { return reason ? Json(to_string(*reason)) : Json(); }

Json data_of(const TextMap& map) {
  Json out = Json::object();
  for (const auto& [key, value] : map) out[key] = value;
  return out;
}

Json data_of(const Admission& admission) {
  Json out;
  out["allowed"] = admission.allowed;
  out["message"] = admission.message;
  out["reason"] = data_of(admission.reason);
  out["pod"] = admission.pod;
  out["patch"] = admission.patch();
  out["merge_patch"] = admission.merge_patch();
  return out;
}

}  // namespace gpualloc::c

int gpualloc_version() { return GPUALLOC_VERSION; }

void gpualloc_free(void* json_or_handle) {
  if (json_or_handle == nullptr) return;
  auto* const prefix = static_cast<gpualloc::c::Prefix*>(json_or_handle) - 1;
  if (prefix->is_handle) {
    auto* const handle = static_cast<gpualloc_handle*>(json_or_handle);
    if (handle->base) {  // Another thread may be using that.
      const std::scoped_lock lock(*handle->lock);
      handle->value.reset();
    }
    std::destroy_at(handle);
  }
  ::operator delete(prefix);
}
