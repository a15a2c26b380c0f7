#include "protocols/editing/anonymize.h"

#include "base/checksum.h"
#include "protocols/decode/framing.h"
#include "protocols/decode/layers.h"
#include "protocols/derived_packets.h"
#include "protocols/tunnels/tunnels.h"

namespace tq {
namespace {

// Each step is given the bytes from its header on, changes them in place, and returns how many of them may stay.
class Anonymizer {
 public:
  explicit Anonymizer(const Pseudonyms& pseudonyms) : pseudonyms_(pseudonyms) {}

  size_t frame(Bytes bytes, uint32_t link_type) {
    Bytes header = bytes;
    Next next{find_framing(Numbering::LinkType, link_type)};
    while (next.framing && !header.empty() && ++headers_ < kMostHeaders) {
      const Framing framing = next.framing;
      const size_t start = header.data - bytes.data;
      if (framing == ip_framing) return start + ip(header);
      if (framing == find_framing(Numbering::EtherType, 0x0806)) return start + arp(header);
      next = framing(header);
      const std::optional<size_t> size = link_header(framing, header, next);
      if (!size || *size > header.size) return start;
      if (!next.framing) return start + *size;
      header = header.from(next.offset);
    }
    return bytes.size - header.size;
  }

 private:
  static constexpr size_t kMostHeaders = 32;

  static uint8_t* writable(Bytes bytes) { return const_cast<uint8_t*>(bytes.data); }
  static void fill(Bytes bytes, uint8_t value = 0) { std::fill_n(writable(bytes), bytes.size, value); }
  static void set_checksum(Bytes bytes, size_t at, uint64_t sum = 0, bool avoids_zero = false) {
    fill(bytes.from(at).first(2));
    const uint16_t checksum = internet_checksum(bytes, sum);
    if (bytes.has(at, 2)) store(writable(bytes) + at, __builtin_bswap16(checksum || !avoids_zero ? checksum : 0xffff));
  }

  // Part of an address cannot be replaced, so it is blanked.
  void mac(Bytes bytes, size_t at) const {
    bytes.has(at, 6) ? pseudonyms_.replace_mac(writable(bytes) + at) : fill(bytes.from(at));
  }
  void address(Bytes bytes, size_t at, size_t size) const {
    bytes.has(at, size) ? pseudonyms_.replace_address(writable(bytes) + at, size) : fill(bytes.from(at));
  }

  static bool is_link(Framing framing, std::initializer_list<uint32_t> link_types) {
    return std::ranges::any_of(link_types,
                               [&](uint32_t each) { return framing == find_framing(Numbering::LinkType, each); });
  }

  // Nothing if the header is not known to be safe.
  std::optional<size_t> link_header(Framing framing, Bytes header, const Next& next) const {
    if (framing == ethernet_framing) {
      if (next.offset > 14) return std::nullopt;
      mac(header, 0);
      mac(header, 6);
      return 14;
    }
    if (is_link(framing, {113, 276})) return cooked(header, is_link(framing, {276}));
    if (is_link(framing, {105})) return wlan(header, next);
    if (is_link(framing, {127})) return radiotap(header, next);
    // These hold only numbers of circuits and protocols.
    const bool is_plain =
        framing == llc_framing || framing == ppp_framing || framing == find_framing(Numbering::EtherType, 0x8100) ||
        is_link(framing, {0, 9, 51, 104, 107, 204, 206, 219}) ||
        framing == find_framing(Numbering::PppProtocol, 0x31) || framing == find_framing(Numbering::PppProtocol, 0x3d);
    return is_plain ? std::optional(next.offset) : std::nullopt;
  }

  size_t cooked(Bytes header, bool is_second_version) const {
    const size_t at = is_second_version ? 12 : 6;
    const bool is_mac = header.has(0, at) && header[at - 1] == 6;
    if (is_mac) mac(header, at);
    fill(header.from(at).first(8).from(is_mac ? 6 : 0));
    return is_second_version ? 20 : 16;
  }

  // A vendor's fields, which may hold anything, come after a second bitmap.
  static std::optional<size_t> radiotap(Bytes header, const Next& next) {
    for (size_t at = 7; header.has(at, 1); at += 4) {
      if (header[at] & 0x40) return std::nullopt;
      if (!(header[at] & 0x80)) return next.offset;
    }
    return std::nullopt;
  }

  std::optional<size_t> wlan(Bytes header, const Next& next) const {
    if (!header.has(0, 10) || (header[0] & 3)) return std::nullopt;
    const unsigned type = header[0] >> 2 & 3;
    mac(header, 4);
    if (type == 1) {
      const unsigned subtype = header[0] >> 4;
      if (subtype < 8 || subtype == 12 || subtype == 13) return 10;
      mac(header, 10);
      return 16;
    }
    if (type == 3) return 10;
    mac(header, 10);
    mac(header, 16);
    size_t size = 24;
    if (type == 2 && (header[1] & 3) == 3) mac(header, std::exchange(size, 30));
    if (type == 2 && (header[0] & 0x80)) size += header[1] & 0x80 ? 6 : 2;
    // What lies between the header and the body holds the addresses of a mesh or an aggregate.
    if (next.framing && next.offset > size) fill(header.first(next.offset).from(size));
    return size;
  }

  size_t arp(Bytes header) const {
    if (!header.has(0, 8)) return 0;
    if (load_be32(header.data + 2) != 0x08000604) return 8;
    for (const size_t at : {8, 18}) {
      mac(header, at);
      address(header, at + 6, 4);
    }
    return std::min<size_t>(header.size, 28);
  }

  size_t ip(Bytes bytes) {
    const bool is_v6 = !bytes.empty() && bytes[0] >> 4 == 6;
    size_t size = bytes.empty() ? 0 : is_v6 ? 40 : (bytes[0] & 15) * size_t{4};
    if (size < 20 || bytes.size < size || (!is_v6 && bytes[0] >> 4 != 4) || ++headers_ > kMostHeaders) return 0;
    const size_t stated = load_be16(bytes.data + (is_v6 ? 4 : 2));
    const size_t length = stated == 0 ? bytes.size : stated + (is_v6 ? 40 : 0);
    const size_t address_size = is_v6 ? 16 : 4;
    const Bytes addresses = bytes.from(is_v6 ? 8 : 12).first(2 * address_size);
    address(addresses, 0, address_size);
    address(addresses, address_size, address_size);
    uint8_t proto = bytes[is_v6 ? 6 : 9];
    bool is_later_fragment = !is_v6 && (load_be16(bytes.data + 6) & 0x1fff);
    if (!is_v6) {
      // Options can hold a route.
      fill(bytes.first(size).from(20), 1);
      set_checksum(bytes.first(size), 10);
    }
    bytes = bytes.first(std::max(length, size));
    while (is_v6 && !is_later_fragment && (proto == 0 || proto == 60 || proto == kProtoFragment)) {
      const Bytes extension = bytes.from(size);
      const size_t extension_size = extension.has(0, 2) ? ipv6_extension_size(proto, extension[1]) : 8;
      if (extension.size < extension_size) return size;
      is_later_fragment = proto == kProtoFragment && load_be16(extension.data + 2) >> 3;
      if (proto != kProtoFragment) fill(extension.first(extension_size).from(2));
      proto = extension[0];
      size += extension_size;
    }
    if (is_later_fragment || bytes.size == size) return size;
    const uint64_t pseudo_header = static_cast<uint16_t>(~internet_checksum(addresses)) + proto;
    return size + transport(bytes, size, proto, pseudo_header, std::max(length, size) - size);
  }

  // `bytes` start at the IP header. `length` is that of the transport header and all that follows it on the wire.
  size_t transport(Bytes bytes, size_t at, uint8_t proto, uint64_t pseudo_header, size_t length) {
    Bytes header = bytes.from(at);
    switch (proto) {
      case kProtoTcp:
        header = header.first(tcp(header));
        set_checksum(header, 16, pseudo_header + length);
        return header.size;
      case kProtoUdp: {
        header = header.first(std::max<size_t>(8, tunnel(bytes, at)));
        if (header.size == 7) return 6;
        if (header.has(6, 2) && load_be16(header.data + 6))
          set_checksum(header, 6, pseudo_header + load_be16(header.data + 4), true);
        return header.size;
      }
      case kProtoIcmp:
      case kProtoIcmpv6:
        header = header.first(proto == kProtoIcmp ? icmp(header) : icmpv6(header));
        set_checksum(header, 2, proto == kProtoIcmp ? 0 : pseudo_header + length);
        return header.size;
      case kProtoUdpLite: return header.first(6).size;
      case kProtoSctp:
      case 50: return header.first(8).size;  // ESP
      case 47:                               // GRE
        header = header.first(tunnel(bytes, at));
        if (header.has(0, 6) && (header[0] & 0x80)) set_checksum(header, 4);
        return header.size;
      default: return tunnel(bytes, at);
    }
  }

  // An option that is not one of these, such as Multipath TCP's, may hold an address.
  static size_t tcp(Bytes header) {
    const size_t size = std::min(header.size, header.has(12, 1) ? std::max(header[12] >> 4, 5) * size_t{4} : 20);
    for (Bytes options = header.first(size).from(20); !options.empty();) {
      const uint8_t kind = options[0];
      const size_t stated = kind == 1                                           ? 1
                            : kind == 0 || !options.has(1, 1) || options[1] < 2 ? options.size
                                                                                : options[1];
      const bool is_known = (kind == 2 && stated == 4) || (kind == 3 && stated == 3) || (kind == 4 && stated == 2) ||
                            (kind == 5 && stated % 8 == 2) || (kind == 8 && stated == 10);
      if (!is_known) fill(options.first(stated), kind != 0);
      options = options.from(stated);
    }
    return size;
  }

  size_t quoting(Bytes header) { return 8 + ip(header.from(8)); }

  size_t icmp(Bytes header) {
    switch (header[0]) {
      case 5: address(header, 4, 4); return quoting(header);  // a redirect names the gateway
      case 3:
      case 4:
      case 11:
      case 12: return quoting(header);
      case 0:
      case 8:
      case 13:
      case 14: return 8;
      default: return 4;
    }
  }

  size_t icmpv6(Bytes header) {
    const uint8_t type = header[0];
    if (type >= 1 && type <= 4) return quoting(header);
    if (type < 133 || type > 137) return type == 128 || type == 129 ? 8 : 4;
    // Neighbour discovery.
    size_t size = type == 134 ? 16 : 8;
    for (int count = type == 137 ? 2 : type >= 135; count > 0; --count, size += 16) address(header, size, 16);
    for (Bytes option; (option = header.from(size)).has(0, 8) && option.has(0, option[1] * size_t{8});
         size += option[1] * size_t{8}) {
      if ((option[0] == 1 || option[0] == 2) && option[1] == 1) {
        mac(option, 2);
      } else if (option[0] == 3 && option[1] == 4) {
        address(option, 16, 16);
        for (size_t bit = option[2]; bit < 128; ++bit) writable(option)[16 + bit / 8] &= ~(0x80 >> bit % 8);
      } else if (option[0] != 5 || option[1] != 1) {  // all but the MTU
        break;
      }
    }
    return size;
  }

  // The size of a tunnel's header and of what may stay of the packet inside, from `at`; 0 if there is none.
  size_t tunnel(Bytes ip_packet, size_t at) {
    static const Origin raw{.link_type = kLinkRawIp};
    const Packet outer = derive_packet({}, &raw, ip_packet, ip_packet.size);
    const std::optional<InnerFrame> inner = find_inner_frame(outer);
    const Bytes header = ip_packet.from(at);
    if (!inner || inner->is_swapped || outer.layers.transport != at || inner->offset > header.size) return 0;
    const Bytes own = header.first(inner->offset);
    if (!(outer.layers.proto == kProtoUdp ? clean_udp_tunnel(own) : outer.layers.proto != 47 || is_plain_gre(own)))
      return 0;
    return inner->offset + frame(header.from(inner->offset), inner->link_type);
  }

  // A service header's metadata may hold anything.
  static bool is_plain_gre(Bytes header) { return load_be16(header.data + 2) != kNshEtherType; }

  // Blanks the free-form parts of a tunnel's header, or returns false if it cannot.
  static bool clean_udp_tunnel(Bytes datagram) {
    const auto uses = [&](uint16_t port) { return load_be16(datagram.data + 2) == port; };
    if (uses(6081) && load_be16(datagram.data + 10) == kNshEtherType) return false;
    if (uses(6081)) fill(datagram.from(16));                            // Geneve's options
    if (uses(37008)) fill(datagram.first(datagram.size - 1).from(12));  // TZSP's tags
    if (uses(4754)) return is_plain_gre(datagram.from(8)) && !(datagram[8] & 0x80);
    if (uses(5247) || load_be16(datagram.data) == 5247) fill(datagram.from(16));  // CAPWAP's radio
    const bool may_be_long = uses(6081) || uses(37008) || uses(5247) || uses(2152) || uses(1701) ||
                             std::ranges::count(std::array{5247, 2152, 1701}, load_be16(datagram.data));
    // Teredo's indications hold an address, and so may a service header after VXLAN's.
    return datagram.size == 8 || may_be_long || (datagram.size == 16 && (uses(4789) || uses(4790) || uses(8472)));
  }

  const Pseudonyms& pseudonyms_;
  size_t headers_ = 0;
};

}  // namespace

Bytes anonymized(const Packet& packet, const Pseudonyms& pseudonyms, Arena& arena) {
  const size_t size = std::min(packet.caplen, packet.len - std::min(packet.len, packet.origin->fcs_length));
  auto* copy = arena.array<uint8_t>(size + kPacketSlack);
  std::fill_n(std::copy_n(packet.data, size, copy), kPacketSlack, 0);
  const Bytes bytes{copy, size};
  return bytes.first(Anonymizer(pseudonyms).frame(bytes, packet.origin->link_type));
}

}  // namespace tq
