#include "records/indicator_list.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include "base/ascii.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/text_file.h"
#include "records/indicator_keys.h"
#include "types/escape.h"

namespace tq {
namespace {

// A place is an entry's offset, and then its size.
constexpr unsigned kIndicatorOffsetBits = 28;
constexpr unsigned kIndicatorSizeBits = 13;
constexpr uint64_t kIndicatorPlace = (uint64_t{1} << (kIndicatorOffsetBits + kIndicatorSizeBits)) - 1;

enum class Gap : uint8_t { None, Blank, Separator };

// What the text starts with, and its size. Quotes count as blanks, and so do the marks that word processors put in.
std::pair<Gap, size_t> gap_at(std::string_view text) {
  switch (text[0]) {
    case ',':
    case ';':
    case '|':
    case '\t': return {Gap::Separator, 1};
    case ' ':
    case '"':
    case '\'':
    case '`':
    case '<':
    case '>':
    case '^': return {Gap::Blank, 1};
    case '\xc2': return {text.starts_with("\u00a0") ? Gap::Blank : Gap::None, 2};
    case '\xe2': return {text.starts_with("\xe2\x80") ? Gap::Blank : Gap::None, 3};
    default: return {Gap::None, 1};
  }
}

// Where the first gap is after the first byte.
size_t size_of_word(std::string_view text) {
  static const auto kMayBeGap = [] {
    std::array<bool, 256> all{};
    for (size_t c = 0; c < all.size(); ++c)
      all[c] = c >= 0x80 || gap_at(std::string(1, static_cast<char>(c))).first != Gap::None;
    return all;
  }();
  const bool* may_be_gap = kMayBeGap.data();
  const char* const end = text.data() + text.size();
  const char* at = text.data() + 1;
  while (at < end && (!may_be_gap[static_cast<uint8_t>(*at)] || gap_at({at, end}).first == Gap::None)) ++at;
  return at - text.data();
}

bool is_remark_word(std::string_view word) { return word[0] == '#' || (word[0] == '/' && word.starts_with("//")); }

// What may come before an indicator: a bullet, a number, a label, or the address of a hosts file.
bool is_lead_in(std::string_view word, std::string_view rest) {
  const bool is_numbered =
      (word.ends_with('.') || word.ends_with(')')) && word.size() <= 5 && word[0] >= '0' && word[0] <= '9';
  return word == "-" || word == "*" || word == "[" || is_numbered || (word.ends_with(':') && !word.ends_with("::")) ||
         ((word == "0.0.0.0" || word == "127.0.0.1") && rest.size() > 1 &&
          std::isalnum(static_cast<uint8_t>(rest[1])) && rest[0] != ',');
}

}  // namespace

IndicatorList::IndicatorList(const std::string& path, size_t& memory_left) {
  constexpr size_t kMostNamedLines = 20;
  constexpr size_t kMemoryForEntry = 48;
  const auto check_memory = [&](size_t needed) {
    if (needed <= memory_left) return;
    throw UsageError(
        fmt::format("{}: the list needs at least {} MiB, and --memory leaves {} MiB for it\nhint: raise --memory", path,
                    (needed >> 20) + 1, memory_left >> 20));
  };
  struct stat status {};
  if (stat(path.c_str(), &status) == 0) check_memory(3 * status.st_size);
  text_ = read_text_file(path, std::min(memory_left / 3, size_t{1} << (kIndicatorOffsetBits - 1)));
  std::vector<Entry> entries;
  const size_t lines = std::ranges::count(text_, '\n') + 1;
  check_memory(text_.size() + lines * kMemoryForEntry);
  entries.reserve(lines);
  size_t unused = 0;
  for (size_t at = 0, number = 1; at < text_.size(); ++number) {
    const std::string_view line = std::string_view(text_).substr(at, text_.find('\n', at) - at);
    at += line.size() + 1;
    if (!add_line(line, entries) && ++unused <= kMostNamedLines)
      complaint_ += fmt::format("\n  {}:{}: {}", path, number, escaped(line.substr(0, 100)));
    check_memory(text_.size() + entries.size() * kMemoryForEntry);
  }
  if (unused > kMostNamedLines) complaint_ += fmt::format("\n  and {} more", unused - kMostNamedLines);
  if (unused)
    complaint_.insert(0, fmt::format("{} {} no indicator, and {} not used:", unused,
                                     unused == 1 ? "line holds" : "lines hold", unused == 1 ? "is" : "are"));

  slots_.resize(std::bit_ceil(entries.size() * 3 / 2 + 1));
  const size_t mask = slots_.size() - 1;
  for (size_t i = 0; i < entries.size(); ++i) {
    __builtin_prefetch(&slots_[entries[std::min(i + 16, entries.size() - 1)].hash & mask]);
    const auto [hash, place] = entries[i];
    // The slots name entries until all are placed, so that a repeated one is known by its whole hash.
    size_t at = hash & mask;
    while (slots_[at] &&
           ((slots_[at] ^ hash) > kIndicatorPlace || entries[(slots_[at] & kIndicatorPlace) - 1].hash != hash))
      at = (at + 1) & mask;
    if (!slots_[at]) slots_[at] = (hash & ~kIndicatorPlace) | (i + 1);
  }
  for (uint64_t& slot : slots_) {
    if (slot) slot = (slot & ~kIndicatorPlace) | entries[(slot & kIndicatorPlace) - 1].place;
  }
  count_ = entries.size();
  memory_left -= text_.size() + slots_.size() * sizeof(uint64_t);
}

// The indicators of a line come one after another, from its start or from that of a cell. What follows them is a note.
bool IndicatorList::add_line(std::string_view line, std::vector<Entry>& entries) {
  if (line.starts_with(';') || line.starts_with('!')) return true;
  bool has_any = false;
  bool has_words = false;
  bool starts_cell = true;
  for (std::string_view rest = line; !rest.empty();) {
    if (const auto [gap, size] = gap_at(rest); gap != Gap::None) {
      starts_cell |= gap == Gap::Separator;
      rest.remove_prefix(std::min(size, rest.size()));
      continue;
    }
    const size_t size = size_of_word(rest);
    const std::string_view word = rest.substr(0, size);
    const std::string_view to_blank =
        size == rest.size() || word.find('/') == word.npos ? word : rest.substr(0, rest.find_first_of(" \t\""));
    rest.remove_prefix(size);
    if (is_remark_word(word)) break;
    if (!has_any && starts_cell && !rest.empty() && is_lead_in(word, rest)) {
      has_words |= word.size() > 1;
      continue;
    }
    has_words = true;
    if ((has_any || starts_cell) && add_word(word, entries)) {
      // A separator may as well be a part of a URL.
      if (to_blank.size() > size + 1) add_word(to_blank, entries);
      has_any = true;
      continue;
    }
    const bool is_bad_address =
        std::ranges::count(word, '.') >= 3 && word.find_first_not_of("0123456789./") == word.npos;
    if (has_any || is_bad_address) return !is_bad_address;
    starts_cell = false;
  }
  return has_any || !has_words;
}

bool IndicatorList::add_word(std::string_view word, std::vector<Entry>& entries) {
  if (word.size() >> kIndicatorSizeBits) return false;
  const uint64_t place = static_cast<uint64_t>(word.data() - text_.data()) << kIndicatorSizeBits | word.size();
  const auto add = [&](std::string_view key) {
    if (key[0] == 0) prefix_lengths_[key.size() == 10].set(static_cast<uint8_t>(key[1]));
    entries.push_back({hash_bytes(Bytes::of(key), run_seed()), place});
  };
  if (keys_of_indicator(word, std::cref(add))) return true;
  // As in `sha256:...` or `md5=...`.
  const size_t label = word.find_first_of(":=");
  return label >= 2 && label <= 8 && word.substr(0, label).find('.') == word.npos &&
         word.substr(label + 1).find_first_of(":=") == word.npos && add_word(word.substr(label + 1), entries);
}

std::optional<Bytes> IndicatorList::find_key(std::string_view key) const {
  const uint64_t hash = hash_bytes(Bytes::of(key), run_seed());
  const size_t mask = slots_.size() - 1;
  for (size_t at = hash & mask; slots_[at]; at = (at + 1) & mask) {
    if ((slots_[at] ^ hash) > kIndicatorPlace) continue;
    const uint64_t place = slots_[at] & kIndicatorPlace;
    const Bytes entry = Bytes::of(text_).from(place >> kIndicatorSizeBits).first(place % (1 << kIndicatorSizeBits));
    bool is_it = false;
    keys_of_indicator(entry.text(), [&](std::string_view its) { is_it |= its == key; });
    if (is_it) return entry;
  }
  return std::nullopt;
}

std::optional<Bytes> IndicatorList::find(const Addr& address) const {
  const size_t least = address.is_v4() ? 96 : 0;
  for (size_t bits = 129; bits-- > least;) {
    const Addr base = address.masked(bits);
    if (!prefix_lengths_[base.hi == 0][bits]) continue;
    if (const std::optional<Bytes> entry = find_key(key_of_net({base, bits}))) return entry;
  }
  return std::nullopt;
}

std::optional<Bytes> IndicatorList::find(std::string_view text) const {
  constexpr size_t kMostSteps = 128;
  if (const std::optional<Addr> address = address_in(text)) return find(*address);
  const PlainUrl url(text);
  std::string_view rest = text.find('/') == text.npos ? url.host : url.text;
  if (text.find('/') != text.npos) {
    // An entry matches the URLs below it, and those that only add to its query.
    for (size_t end = 0, steps = 0; (end = rest.find_first_of("/?&", end + 1)) != rest.npos && ++steps <= kMostSteps;) {
      if (steps == kMostSteps) rest = rest.substr(0, end);
    }
    for (; rest.find('/') != rest.npos; rest = rest.substr(0, rest.find_last_of("/?&"))) {
      if (const std::optional<Bytes> entry = find_key(rest)) return entry;
    }
    return std::nullopt;
  }
  if (const std::optional<Addr> address = address_in(rest)) return find(*address);
  for (rest.remove_prefix(rest.size() - std::min<size_t>(rest.size(), 256)); !rest.empty() && rest[0] != 0;) {
    if (const std::optional<Bytes> entry = find_key(rest)) return entry;
    rest.remove_prefix(std::min(rest.find('.'), rest.size() - 1) + 1);
  }
  return std::nullopt;
}

}  // namespace tq
