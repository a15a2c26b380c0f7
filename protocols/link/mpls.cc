// MPLS label stacks (RFC 3032) and Ethernet pseudowires (RFC 4448).
#include "protocols/declare.h"
#include "protocols/decode/framing.h"

namespace tq {
namespace {

bool ends_stack(Bytes entry) { return entry[2] & 1; }

// Nothing names what follows the labels, so it is told from its first bytes, as routers do.
Next mpls_framing(Bytes header) {
  size_t size = 4;
  while (header.has(size, 4) && !ends_stack(header.from(size - 4))) size += 4;
  const Bytes rest = header.from(size);
  if (rest.empty() || !ends_stack(header.from(size - 4))) return {};
  const auto has_ether_type = [&](size_t at) { return by_ether_type(rest, at, 0).framing != nullptr; };
  switch (rest[0] >> 4) {
    case 0: {
      // A control word, or a MAC address that starts with 0.
      const bool is_word = rest.has(0, 2) && load_be16(rest.data) < 64 && has_ether_type(16);
      return {ethernet_framing, size + (is_word || !has_ether_type(12) ? 4 : 0)};
    }
    case 1: return {};  // an associated channel
    case 4:
    case 6: return {ip_framing, size};
    default: return has_ether_type(12) ? Next{ethernet_framing, size} : Next{};
  }
}

// The bits `mask << shift` of each entry.
std::optional<List> stack_field(const Call& call, Bytes stack, int64_t shift, int64_t mask) {
  ListBuilder<int64_t> values(call.arena);
  for (; stack.has(0, 4); stack = stack.from(4)) {
    values.add(load_be32(stack.data) >> (shift & 31) & mask);
    if (ends_stack(stack)) break;
  }
  return values.finish();
}

const bool kMplsDefined[] = {
    register_framing(Numbering::LinkType, {219}, mpls_framing),
    register_framing(Numbering::EtherType, {0x8847, 0x8848}, mpls_framing),
    register_framing(Numbering::PppProtocol, {0x0281, 0x0283}, mpls_framing),
    define_header("_mpls_header", mpls_framing),
    define("_mpls_field", "", {kBytes, kInt, kInt}, list_of(kInt),
           [](const Call& call, Bytes stack, int64_t shift, int64_t mask) {
             return stack_field(call, stack, shift, mask);
           }),
    register_protocol({"mpls", R"(
type mpls at _mpls_header(_packet) {         # MPLS label stack
  label = _mpls_field(this, 12, 0xfffff)     # Labels, the outermost first
  exp = _mpls_field(this, 9, 7)              # Traffic classes
  bottom = _mpls_field(this, 8, 1)           # Bottom-of-stack bits
  ttl = _mpls_field(this, 0, 255)            # Times to live
})"}),
};

}  // namespace
}  // namespace tq
