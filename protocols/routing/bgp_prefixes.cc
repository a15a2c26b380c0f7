// BGP's lists of prefixes (RFC 4271, 4.3), in which each may follow a path identifier (ADD-PATH, RFC 7911).
#include "protocols/declare.h"

namespace tq {
namespace {

constexpr size_t kPathIdSize = 4;

// One way to read a list.
struct PrefixReading {
  PrefixReading(Bytes list, size_t id_size, int64_t most_bits) {
    while (list.has(id_size, 1)) {
      const uint8_t bits = list[id_size];
      const size_t size = (bits + 7U) / 8;
      if (bits > most_bits || !list.has(id_size + 1, size)) break;
      prefixes += list.from(id_size).first(1 + size).text();
      // The bits after a prefix mean nothing, and are hardly ever set.
      const auto spare = static_cast<uint8_t>(bits % 8 ? list[id_size + size] & 0xff >> bits % 8 : 0);
      prefixes.back() = static_cast<char>(prefixes.back() ^ spare);
      default_routes += bits == 0;
      has_spare_bits |= spare != 0;
      list = list.from(id_size + 1 + size);
    }
    fits = list.empty();
  }

  std::string prefixes;
  bool fits = false;
  bool has_spare_bits = false;
  size_t default_routes = 0;
};

// The list without identifiers or spare bits; null if it is malformed, or if it could as well be another.
//
// The session's OPEN messages decide whether there are identifiers. Without them, `id_size` is negative, and it is told
// by which reading fills the list. Both often do, as with any two prefixes of 24 bits. But senders count their
// identifiers up from 0 or 1, so one starts with a zero, which the plain reading takes for a default route.
std::optional<std::string> plain_prefixes(Bytes list, int64_t most_bits, int64_t id_size) {
  if (id_size >= 0) {
    if (PrefixReading agreed(list, id_size, most_bits); agreed.fits) return std::move(agreed.prefixes);
  }
  PrefixReading plain(list, 0, most_bits);
  const bool may_be_plain = plain.fits && plain.default_routes <= 1;
  const bool is_tidy = may_be_plain && !plain.has_spare_bits;
  if (is_tidy && (list.empty() || list[0] != 0)) return std::move(plain.prefixes);
  PrefixReading with_ids(list, kPathIdSize, most_bits);
  if (!with_ids.fits || (may_be_plain && with_ids.has_spare_bits))
    return may_be_plain ? std::optional(std::move(plain.prefixes)) : std::nullopt;
  return is_tidy ? std::nullopt : std::optional(std::move(with_ids.prefixes));
}

const bool kBgpPrefixesDefined = define("_bgp_prefixes", "", {kBytes, kInt, kInt}, kBytes,
                                        [](const Call& call, Bytes list, int64_t most_bits, int64_t id_size) {
                                          std::optional<std::string> prefixes =
                                              plain_prefixes(list, most_bits, id_size);
                                          call.report.incomplete_messages += !prefixes;
                                          return prefixes;
                                        },
                                        {.cost = 30});

}  // namespace
}  // namespace tq
