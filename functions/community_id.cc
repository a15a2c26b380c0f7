// Community ID version 1, the hash by which Zeek, Suricata and Wireshark name a flow.
#include <array>

#include "functions/lift.h"

namespace tq {
namespace {

// SHA-1 (RFC 3174) of at most 55 bytes, which is one block.
std::array<uint8_t, 21> sha1_and_a_zero(Bytes message) {
  std::array<uint8_t, 64> block{};
  *std::copy_n(message.data, message.size, block.begin()) = 0x80;
  store(&block[56], __builtin_bswap64(message.size * 8));
  std::array<uint32_t, 80> words;
  for (size_t i = 0; i < words.size(); ++i) {
    words[i] =
        i < 16 ? load_be32(&block[i * 4]) : std::rotl(words[i - 3] ^ words[i - 8] ^ words[i - 14] ^ words[i - 16], 1);
  }
  constexpr std::array<uint32_t, 5> kStart = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0};
  std::array<uint32_t, 5> state = kStart;
  for (size_t i = 0; i < words.size(); ++i) {
    const auto [a, b, c, d, e] = state;
    const uint32_t mixed = i < 20   ? ((b & c) | (~b & d)) + 0x5a827999
                           : i < 40 ? (b ^ c ^ d) + 0x6ed9eba1
                           : i < 60 ? ((b & c) | (b & d) | (c & d)) + 0x8f1bbcdc
                                    : (b ^ c ^ d) + 0xca62c1d6;
    state = {std::rotl(a, 5) + mixed + e + words[i], a, std::rotl(b, 30), c, d};
  }
  std::array<uint8_t, 21> digest{};
  for (size_t i = 0; i < state.size(); ++i) store(&digest[i * 4], __builtin_bswap32(state[i] + kStart[i]));
  return digest;
}

// The type that answers, or is answered by, an ICMP type.
std::optional<uint16_t> icmp_counterpart(uint8_t proto, uint16_t type) {
  static constexpr uint8_t kPairs[][3] = {{1, 8, 0},      {1, 13, 14},    {1, 15, 16},    {1, 10, 9},
                                          {1, 17, 18},    {58, 128, 129}, {58, 130, 131}, {58, 133, 134},
                                          {58, 135, 136}, {58, 139, 140}, {58, 144, 145}};
  for (const auto& [version, request, reply] : kPairs) {
    if (version == proto && (type == request || type == reply)) return type == request ? reply : request;
  }
  return std::nullopt;
}

struct Endpoint {
  Addr address;
  uint16_t port;
  auto operator<=>(const Endpoint&) const = default;
};

bool hashes_ports(uint8_t proto) { return proto == 1 || proto == 6 || proto == 17 || proto == 58 || proto == 132; }

std::string community_id(Endpoint from, Endpoint to, uint8_t proto, uint16_t seed) {
  bool is_one_way = false;
  if (proto == 1 || proto == 58) {
    const std::optional<uint16_t> counterpart = icmp_counterpart(proto, from.port);
    to.port = counterpart.value_or(to.port);
    is_one_way = !counterpart;
  }
  if (!is_one_way && to < from) std::swap(from, to);

  std::string message;
  const auto append = [&](uint64_t value, int size) {
    while (size-- > 0) message += static_cast<char>(value >> (8 * size));
  };
  append(seed, 2);
  for (const Addr& address : {from.address, to.address}) {
    append(address.hi, address.is_v4() ? 0 : 8);
    append(address.lo, address.is_v4() ? 4 : 8);
  }
  append(uint64_t{proto} << 8, 2);
  append(uint64_t{from.port} << 16 | to.port, hashes_ports(proto) ? 4 : 0);

  constexpr std::string_view kBase64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  const auto digest = sha1_and_a_zero(Bytes::of(message));
  std::string id = "1:";
  for (size_t bit = 0; bit < 160; bit += 6) id += kBase64[load_be16(&digest[bit / 8]) >> (10 - bit % 8) & 63];
  return id + "=";
}

// Null ports do not make the result null, unless the protocol has ports.
void community_ids_of_tuples(const Call& call, ColumnBuffer& out) {
  const std::span<const Column> in = call.args;
  for (const Row row : call.rows) {
    const auto number = [&](size_t arg) {
      return static_cast<uint16_t>(arg < in.size() ? in[arg].as<int64_t>()[row] : 0);
    };
    const auto proto = static_cast<uint8_t>(number(2));
    if (in[0].nulls[row] || in[1].nulls[row] || in[2].nulls[row] ||
        (hashes_ports(proto) && (in[3].nulls[row] || in[4].nulls[row]))) {
      out.set_null(row);
      continue;
    }
    const Endpoint from{in[0].as<Addr>()[row], number(3)};
    out.set(row, call.arena.copy(community_id(from, {in[1].as<Addr>()[row], number(4)}, proto, number(5))));
  }
}

const bool kCommunityIdDefined[] = {
    define("community_id(flow)", "The Community ID of a flow; the field `communityid` covers ICMP and others too",
           {kFlow}, kString,
           [](const Flow& flow) {
             return community_id({flow.low, flow.low_port}, {flow.high, flow.high_port}, flow.proto, 0);
           },
           {.cost = 300}),
    define_kernel("community_id(src, dst, proto, sport, dport[, seed])",
                  "The Community ID of a tuple; for ICMP, the ports are the type and the code",
                  {kAddr, kAddr, kInt, kInt, kInt}, kString, community_ids_of_tuples, {.cost = 300}),
    define_kernel("community_id", "", {kAddr, kAddr, kInt, kInt, kInt, kInt}, kString, community_ids_of_tuples,
                  {.cost = 300}),
};

}  // namespace
}  // namespace tq
