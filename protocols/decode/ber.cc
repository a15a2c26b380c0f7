// The Basic Encoding Rules of ASN.1 (ITU-T X.690), with definite lengths.
#include <fmt/core.h>

#include <charconv>

#include "protocols/declare.h"

namespace tq {
namespace {

struct BerElement {
  uint8_t tag;    // the first byte
  size_t header;  // the size of the tag and the length
  size_t length;
};

std::optional<BerElement> read_ber_header(Bytes bytes) {
  size_t at = 1;
  if (bytes.empty()) return std::nullopt;
  if ((bytes[0] & 31) == 31) {
    while (at < 5 && bytes.has(at, 1) && bytes[at++] >= 128) {
    }
  }
  if (!bytes.has(at, 1)) return std::nullopt;
  if (bytes[at] < 128) return BerElement{bytes[0], at + 1, bytes[at]};
  const size_t digits = bytes[at++] & 127;
  if (digits == 0 || digits > 4 || !bytes.has(at, digits)) return std::nullopt;
  size_t length = 0;
  for (size_t i = 0; i < digits; ++i) length = length << 8 | bytes[at++];
  return BerElement{bytes[0], at, length};
}

// One step of a path: a tag in hex, `#N` for the element of that number from 0, or `*` for each.
struct BerStep {
  bool takes(uint8_t tag, size_t index) const { return form == '*' || number == (form == '#' ? index : tag); }
  char form;
  size_t number;
};

std::vector<BerStep> parse_ber_path(Arguments args) {
  constexpr size_t kLongestPath = 32;
  std::vector<BerStep> steps;
  const std::string_view path =
      args[1].constant && !args[1].constant->is_null() ? args[1].constant->as<Bytes>().text() : "";
  for (size_t at = 0; at <= path.size(); at += 1) {
    const std::string_view step = path.substr(at, path.find('.', at) - at);
    at += step.size();
    BerStep& added = steps.emplace_back(BerStep{step.empty() ? '\0' : step[0], 0});
    const bool is_index = added.form == '#';
    const auto parsed = std::from_chars(step.begin() + is_index, step.end(), added.number, is_index ? 10 : 16);
    if ((step != "*" && (parsed.ec != std::errc() || parsed.ptr != step.end())) || steps.size() > kLongestPath) {
      throw ArgumentError(1, "a path must be a constant such as \"30.a1.#0\"",
                          "each step is a tag in hex, #N for the element of that number, or * for every element");
    }
  }
  return steps;
}

// Calls `visit(tag, contents)` for the elements that the path leads to, for as long as it asks for more. An element
// that is cut short is entered, but not visited.
template <class Visit>
bool visit_ber(Bytes bytes, std::span<const BerStep> path, const Visit& visit) {
  size_t index = 0;
  for (std::optional<BerElement> element; (element = read_ber_header(bytes)); ++index) {
    const Bytes contents = bytes.from(element->header).first(element->length);
    bytes = bytes.from(element->header + element->length);
    if (!path[0].takes(element->tag, index)) continue;
    const bool is_whole = contents.size == element->length;
    if (path.size() > 1 ? !visit_ber(contents, path.subspan(1), visit) : is_whole && !visit(element->tag, contents))
      return false;
    if (path[0].form == '#') break;
  }
  return true;
}

// Registers `name(bytes, path)`; `read(call, bytes, steps)` gives the result.
template <class Read>
bool define_ber_search(const char* signature, const char* help, Type result, Read read) {
  return define(signature, help, [=](Arguments args) -> std::optional<Overload> {
    if (args.size() != 2 || args[1].type != kString) return std::nullopt;
    const auto search = [read, steps = parse_ber_path(args)](const Call& call, Bytes bytes) {
      return read(call, bytes, steps);
    };
    return Overload{.result = result, .kernel = lift(search), .parameters = {kBytes, kString}, .cost = 15};
  });
}

std::optional<Bytes> ber_object_identifier(Bytes contents, Arena& arena) {
  std::string text;
  uint64_t part = 0;
  for (size_t i = 0; i < contents.size; ++i) {
    if (part >> 57) return std::nullopt;
    part = part << 7 | (contents[i] & 127);
    if (contents[i] >= 128) continue;
    // The first number holds two parts.
    const uint64_t root = std::min<uint64_t>(part / 40, 2);
    text += text.empty() ? fmt::format("{}.{}", root, part - 40 * root) : fmt::format(".{}", part);
    part = 0;
  }
  return text.empty() || contents[contents.size - 1] >= 128 ? std::nullopt : std::optional(arena.copy(text));
}

using BerPath = std::span<const BerStep>;

const bool kBerDefined[] = {
    define_ber_search("ber_at(bytes, path)", "The contents of the first BER element on a path, such as \"30.a1.#0\"",
                      kBytes,
                      [](const Call&, Bytes bytes, BerPath path) {
                        std::optional<Bytes> found;
                        visit_ber(bytes, path, [&](uint8_t, Bytes contents) { return !(found = contents); });
                        return found;
                      }),
    define_ber_search("ber_all(bytes, path)", "The contents of every such element", list_of(kBytes),
                      [](const Call& call, Bytes bytes, BerPath path) {
                        ListBuilder<Bytes> list(call.arena);
                        visit_ber(bytes, path, [&](uint8_t, Bytes contents) { return list.add(contents), true; });
                        return list.finish();
                      }),
    define_ber_search("ber_tag(bytes, path)", "The first byte of the first such element", kInt,
                      [](const Call&, Bytes bytes, BerPath path) {
                        std::optional<int64_t> found;
                        visit_ber(bytes, path, [&](uint8_t tag, Bytes) { return !(found = tag); });
                        return found;
                      }),
    define("ber_size(bytes)", "The size that the first BER element has by its header, with that", {kBytes}, kInt,
           [](Bytes bytes) {
             const std::optional<BerElement> element = read_ber_header(bytes);
             return element ? std::optional<int64_t>(element->header + element->length) : std::nullopt;
           },
           {.bits = 33}),
    define("ber_int(contents)", "The contents of a BER element as a signed integer", {kBytes}, kInt,
           [](Bytes contents) -> std::optional<int64_t> {
             if (contents.empty() || contents.size > 8) return std::nullopt;
             uint64_t value = contents[0] >= 128 ? ~uint64_t{0} : 0;
             for (size_t i = 0; i < contents.size; ++i) value = value << 8 | contents[i];
             return static_cast<int64_t>(value);
           }),
    define("ber_oid(contents)", "The contents of a BER element as an object identifier, such as 1.3.6.1", {kBytes},
           kString, [](const Call& call, Bytes contents) { return ber_object_identifier(contents, call.arena); },
           {.cost = 80}),
    register_protocol({"_ber", R"(
type _ber {
  size ber_size(this)
  tag: u8
  value = ber_at(this, "#0")
  int = ber_int(value)
  text = string(value)
  oid = ber_oid(value)
  items: ber[..] from value
})"}),
};

}  // namespace
}  // namespace tq
