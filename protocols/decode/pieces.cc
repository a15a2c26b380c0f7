// The functions behind the field types that find their own size, and those that pick from a message's parts.
#include <strings.h>

#include "protocols/declare.h"

namespace tq {
namespace {

using MaybeSize = std::optional<int64_t>;

std::string_view without_blanks(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  return first == text.npos ? text.substr(0, 0) : text.substr(first, text.find_last_not_of(" \t\r\n") + 1 - first);
}

size_t line_size(std::string_view text) { return std::min(text.find('\n'), text.size() - 1) + 1; }

std::optional<Bytes> first_line(Bytes bytes) {
  if (bytes.empty()) return std::nullopt;
  std::string_view line = bytes.text().substr(0, bytes.text().find('\n'));
  if (line.ends_with('\r')) line.remove_suffix(1);
  return bytes.first(line.size());
}

size_t word_size(Bytes bytes) { return std::min(bytes.text().find_first_of(" \t\r\n"), bytes.size); }

// Seven bits to a byte, least significant first (LEB128), for as long as an int holds them.
MaybeSize varint_size(Bytes bytes) {
  for (size_t i = 0; i < std::min<size_t>(bytes.size, 9); ++i) {
    if (bytes[i] < 128) return i + 1;
  }
  return std::nullopt;
}

MaybeSize quicint_size(Bytes bytes) {
  const size_t size = bytes.empty() ? 1 : size_t{1} << (bytes[0] >> 6);
  return size <= bytes.size ? MaybeSize(size) : std::nullopt;
}

// Calls `visit` with the value of each header line of that name, up to the first empty line, for as long as it asks for
// more. A line that starts with a blank goes on from the one before.
template <class Visit>
void visit_headers(Bytes head, Bytes name, Visit visit) {
  for (std::string_view rest = head.text(); !rest.empty() && rest[0] != '\r' && rest[0] != '\n';) {
    size_t size = line_size(rest);
    while (size < rest.size() && (rest[size] == ' ' || rest[size] == '\t')) size += line_size(rest.substr(size));
    const std::string_view line = rest.substr(0, size);
    rest.remove_prefix(size);
    if (line.size() <= name.size || strncasecmp(line.data(), name.text().data(), name.size) != 0) continue;
    const std::string_view after = without_blanks(line.substr(name.size));
    if (after.starts_with(':') && !visit(Bytes::of(without_blanks(after.substr(1))))) return;
  }
}

// The list without its nulls; only the first of those if `kFirst`.
template <bool kFirst>
std::optional<Overload> resolve_present(Arguments args) {
  if (args.size() != 1 || !args[0].type->element) return std::nullopt;
  const size_t width = args[0].type->element->width;
  const auto kernel = [width](const Call& call, ColumnBuffer& out) {
    for (const Row row : call.rows) {
      const List list = call.args[0].as<List>()[row];
      auto* cells = kFirst ? static_cast<uint8_t*>(out.cell(row)) : call.arena.array<uint8_t>(list.size * width);
      size_t count = 0;
      for (size_t i = 0; i < list.size && !(kFirst && count); ++i) {
        if (!list.is_null(i, width))
          std::memcpy(cells + width * count++, static_cast<const uint8_t*>(list.data) + i * width, width);
      }
      out.nulls()[row] = 0;
      if (!kFirst) out.set(row, List{cells, count});
      if (count == 0) out.set_null(row);
    }
  };
  return Overload{.result = kFirst ? args[0].type->element : args[0].type, .kernel = kernel, .cost = 5};
}

const bool kPiecesDefined[] = {
    define("_line", "", {kBytes}, kString, [](Bytes bytes) { return first_line(bytes); }),
    define("_line_size", "", {kBytes}, kInt, [](Bytes bytes) { return line_size(bytes.text()); }, {.bits = 32}),
    define("_word", "", {kBytes}, kString, [](Bytes bytes) { return unless_empty(bytes.first(word_size(bytes))); }),
    define("_word_size", "", {kBytes}, kInt,
           [](Bytes bytes) { return std::min(bytes.text().find_first_not_of(" \t", word_size(bytes)), bytes.size); },
           {.bits = 32}),
    define("_varint", "", {kBytes}, kInt,
           [](Bytes bytes) {
             const MaybeSize size = varint_size(bytes);
             int64_t value = 0;
             for (int64_t i = size.value_or(0); i-- > 0;) value = value << 7 | (bytes[i] & 127);
             return size ? MaybeSize(value) : std::nullopt;
           }),
    define("_varint_size", "", {kBytes}, kInt, [](Bytes bytes) { return varint_size(bytes); }, {.bits = 4}),
    define("_quicint", "", {kBytes}, kInt,
           [](Bytes bytes) {
             const MaybeSize size = quicint_size(bytes);
             int64_t value = 0;
             for (int64_t i = 0; i < size.value_or(0); ++i) value = value << 8 | (bytes[i] & (i ? 255 : 63));
             return size ? MaybeSize(value) : std::nullopt;
           }),
    define("_quicint_size", "", {kBytes}, kInt, [](Bytes bytes) { return quicint_size(bytes); }, {.bits = 4}),
    define("_size_through", "", {kBytes, kBytes}, kInt,
           [](Bytes bytes, Bytes delimiter) {
             const size_t at = bytes.text().find(delimiter.text());
             return at == std::string_view::npos ? std::nullopt : MaybeSize(at + delimiter.size);
           },
           {.bits = 32, .cost = 8}),
    define("_at_most", "", {kBytes, kInt}, kBytes,
           [](Bytes bytes, int64_t size) { return size < 0 ? std::nullopt : std::optional(bytes.first(size)); }),
    define("_padded", "", {kInt, kInt}, kInt,
           [](uint64_t size, uint64_t alignment) {
             return size >> 32 ? std::nullopt : MaybeSize(round_up(size, alignment));
           }),
    define("_total", "", {list_of(kInt)}, kInt,
           [](List numbers) {
             uint64_t total = 0;
             for (const uint64_t number : numbers.as<uint64_t>()) total += number;
             return total;
           }),
    // A prefix is sent without the bytes that are zero.
    define("_zero_padded_address", "", {kBytes, kInt}, kAddr,
           [](Bytes start, int64_t size) {
             uint8_t whole[16] = {};
             std::copy_n(start.data, std::min(start.size, sizeof whole), whole);
             return std::optional(size == 4 ? Addr::v4(load_be32(whole)) : Addr::v6(whole));
           }),
    define("_from_nibble_letters", "", {kBytes}, kBytes,
           [](const Call& call, Bytes letters) -> std::optional<Bytes> {
             if (letters.text().find_first_not_of("ABCDEFGHIJKLMNOP") != std::string_view::npos) return std::nullopt;
             auto* bytes = call.arena.array<uint8_t>(letters.size / 2);
             for (size_t i = 0; i < letters.size / 2; ++i)
               bytes[i] = (letters[2 * i] - 'A') << 4 | (letters[2 * i + 1] - 'A');
             return Bytes{bytes, letters.size / 2};
           }),
    define("header(head, name)", "The value of the first line `Name: value`, in any case, before an empty line",
           {kBytes, kString}, kString,
           [](Bytes head, Bytes name) {
             std::optional<Bytes> found;
             visit_headers(head, name, [&](Bytes value) { return !(found = value); });
             return found;
           },
           {.cost = 40}),
    define("headers(head, name)", "The values of all such lines", {kBytes, kString}, list_of(kString),
           [](const Call& call, Bytes head, Bytes name) {
             ListBuilder<Bytes> list(call.arena);
             visit_headers(head, name, [&](Bytes value) { return list.add(value), true; });
             return list.finish();
           },
           {.cost = 60}),
    define("pick(list)", "The first element that is not null", resolve_present<true>),
    define("present(list)", "The elements that are not null; null if there are none", resolve_present<false>),
};

}  // namespace
}  // namespace tq
