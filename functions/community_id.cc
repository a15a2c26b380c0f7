// Community ID version 1, the hash by which Zeek, Suricata and Wireshark name a flow.
#include "base/crypto.h"
#include "functions/lift.h"

namespace tq {
namespace {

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

  return "1:" + to_base64(Bytes::of(hash_of(HashKind::Sha1, Bytes::of(message))));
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
