// MPLS label stacks (RFC 3032) and Ethernet pseudowires (RFC 4448).
#include "base/checksum.h"
#include "protocols/declare.h"
#include "protocols/decode/framing.h"

namespace tq {
namespace {

bool ends_stack(Bytes entry) { return entry[2] & 1; }

bool has_sound_ipv4_header(Bytes bytes) {
  const size_t size = !bytes.empty() && bytes[0] >> 4 == 4 ? (bytes[0] & 15) * size_t{4} : 0;
  return size >= 20 && bytes.has(0, size) && internet_checksum(bytes.first(size)) == 0;
}

// For bytes that start as IP does, but also have an EtherType where a frame would. A MAC address can start with any
// digit, and an IP address can hold any number.
bool is_rather_frame(Bytes bytes) {
  // As a MAC address, the start of IPv4 with no options would be a group that nobody uses.
  if (bytes[0] >> 4 == 4) return bytes[0] != 0x45 && !has_sound_ipv4_header(bytes);
  // IPv6's source is global, unique local or link-local. Its other forms have zeros where the EtherType is.
  const bool has_source = bytes[8] >> 5 == 1 || (bytes[8] >= 0xfc && bytes[8] != 0xff);
  // A frame's own IP header follows up to two tags.
  const auto has_ipv4_at = [&](size_t at) { return has_sound_ipv4_header(bytes.from(at)); };
  return !has_source || has_ipv4_at(14) || has_ipv4_at(18) || has_ipv4_at(22);
}

// Nothing names what follows the labels, so it is told from its first bytes.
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
    case 4:
    case 6: return {has_ether_type(12) && is_rather_frame(rest) ? ethernet_framing : ip_framing, size};
    default: {
      constexpr uint16_t kAssociatedChannel = 0x1000;
      return has_ether_type(12) && load_be16(rest.data) != kAssociatedChannel ? Next{ethernet_framing, size} : Next{};
    }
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
