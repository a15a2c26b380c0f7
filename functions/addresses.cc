// Functions of addresses.
#include "functions/lift.h"

namespace tq {
namespace {

std::optional<Net> prefix_of(const Addr& address, uint64_t v4_bits, uint64_t v6_bits) {
  if (address.is_v4() ? v4_bits > 32 : v6_bits > 128) return std::nullopt;
  const uint64_t bits = address.is_v4() ? 96 + v4_bits : v6_bits;
  return Net{address.masked(bits), bits};
}

std::optional<Overload> resolve_prefix(Arguments args) {
  if (args.size() == 2 && args[0].type == kAddr) {
    throw ArgumentError(1, "`prefix` takes a length for IPv4 and one for IPv6", "write `prefix(src, 24, 48)`");
  }
  const Kernel kernel = lift([](Addr x, uint64_t v4_bits, uint64_t v6_bits) { return prefix_of(x, v4_bits, v6_bits); });
  std::optional<Overload> overload = accepting({kNet, kernel, {kAddr, kInt, kInt}, {}, 64, 3})(args);
  const auto exceeds = [&](size_t i, uint64_t most) {
    return overload && args[i].constant && args[i].type == kInt && args[i].constant->as<uint64_t>() > most;
  };
  if (exceeds(1, 32)) throw ArgumentError(1, "an IPv4 prefix has 0 to 32 bits");
  if (exceeds(2, 128)) throw ArgumentError(2, "an IPv6 prefix has 0 to 128 bits");
  return overload;
}

Flow flow_between(const Addr& a, uint16_t a_port, const Addr& b, uint16_t b_port, uint32_t proto) {
  return std::tie(a, a_port) <= std::tie(b, b_port) ? Flow{a, b, a_port, b_port, proto}
                                                    : Flow{b, a, b_port, a_port, proto};
}

const bool kAddressFunctionsDefined[] = {
    define("prefix(addr, v4_bits, v6_bits)", "The net of that length around an address", resolve_prefix),
    define("_flow_between", "", {kAddr, kInt, kAddr, kInt, kInt}, kFlow,
           [](Addr a, int64_t a_port, Addr b, int64_t b_port, int64_t proto) {
             return flow_between(a, a_port, b, b_port, proto);
           }),
};

}  // namespace
}  // namespace tq
