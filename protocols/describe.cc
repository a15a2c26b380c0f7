// A packet in a few words, for the one-line summary.
#include <fmt/core.h>

#include "protocols/declare.h"
#include "protocols/decode/framing.h"
#include "types/escape.h"
#include "types/readable.h"
#include "types/text.h"

namespace tq {
namespace {

std::string describe_tcp(Bytes header, int64_t length) {
  if (!header.has(0, 16)) return "[header cut off]";
  std::string text = fmt::format("[{}] seq={}", tcp_flag_names(header[13]), load_be32(header.data + 4));
  if (header[13] & 0x10) text += fmt::format(" ack={}", load_be32(header.data + 8));
  text += fmt::format(" win={}", load_be16(header.data + 14));
  return length < 0 ? text + " [bad header length]" : text + fmt::format(" len={}", length);
}

std::string describe_icmp(Bytes header, bool is_v6) {
  struct Name {
    int v4;
    int v6;
    std::string_view text;
  };
  static constexpr Name kNames[] = {
      {8, 128, "echo request"},           {0, 129, "echo reply"},
      {3, 1, "destination unreachable"},  {11, 3, "time exceeded"},
      {12, 4, "parameter problem"},       {5, 137, "redirect"},
      {10, 133, "router solicitation"},   {9, 134, "router advertisement"},
      {-1, 135, "neighbor solicitation"}, {-1, 136, "neighbor advertisement"},
      {-1, 2, "packet too big"},          {-1, 143, "multicast listener report"},
  };
  if (!header.has(0, 2)) return "[header cut off]";
  const Name* name = std::ranges::find(kNames, header[0], is_v6 ? &Name::v6 : &Name::v4);
  if (name == std::end(kNames)) return fmt::format("type={} code={}", header[0], header[1]);
  if (name < kNames + 2 && header.has(4, 4)) {
    return fmt::format("{} id={} seq={}", name->text, load_be16(header.data + 4), load_be16(header.data + 6));
  }
  return header[1] ? fmt::format("{} code={}", name->text, header[1]) : std::string(name->text);
}

std::string describe_link(const Packet& packet) {
  const auto text = [](Type type, auto cell) { return to_text(Value::of(type, cell)); };
  const Bytes arp = find_header(packet, find_framing(Numbering::EtherType, 0x0806));
  if (arp.has(0, 28) && load_be32(arp.data + 2) == 0x08000604) {
    const std::string sender = text(kAddr, Addr::v4(load_be32(arp.data + 14)));
    const std::string target = text(kAddr, Addr::v4(load_be32(arp.data + 24)));
    if (arp[7] == 1) return fmt::format("ARP who has {}? tell {}", target, sender);
    if (arp[7] == 2) return fmt::format("ARP {} is at {}", sender, text(kMac, load_be64(arp.data + 8) >> 16));
  }
  if (!arp.empty()) return "ARP";
  const Bytes ethernet = find_header(packet, ethernet_framing);
  if (!ethernet.has(0, 14)) return "not IP";
  const uint16_t type = load_be16(ethernet.data + 12);
  return fmt::format("{} > {} {}", text(kMac, load_be64(ethernet.data + 6) >> 16),
                     text(kMac, load_be64(ethernet.data) >> 16),
                     type > 1500 ? fmt::format("type={:#06x}", type) : "LLC");
}

std::string describe_packet(const Packet& packet) {
  const Layers& layers = packet.layers;
  if (!(layers.flags & kHasIp)) return describe_link(packet);
  const Bytes header = transport_bytes(packet);
  const std::string suffix = layers.flags & kIsFragment ? " [first fragment]" : "";
  if (header.empty()) return layers.flags & kIsFragment ? "[fragment]" : "[no transport header]";
  switch (layers.proto) {
    case kProtoTcp: return describe_tcp(header, payload_of(packet).length) + suffix;
    case kProtoUdp: return fmt::format("len={}{}", std::max<int64_t>(payload_of(packet).length, 0), suffix);
    case kProtoIcmp:
    case kProtoIcmpv6: return describe_icmp(header, layers.proto == kProtoIcmpv6) + suffix;
    default: return fmt::format("len={}{}", ip_length(packet) - (layers.transport - layers.network), suffix);
  }
}

// `findings` has the bits of `tcp.analysis`.
std::string describe_findings(int64_t findings, int64_t duplicates) {
  static constexpr std::string_view kMarks[] = {"retransmission",
                                                "fast retransmission",
                                                "spurious retransmission",
                                                "out of order",
                                                "previous segment not captured",
                                                "acks unseen segment",
                                                "duplicate ack",
                                                "keep-alive",
                                                "keep-alive ack",
                                                "window update",
                                                "window full",
                                                "zero window",
                                                "zero window probe",
                                                "zero window probe ack",
                                                "ports reused"};
  if (findings & 6) findings &= ~1;
  std::string text;
  for (size_t bit = 0; bit < std::size(kMarks); ++bit) {
    if (findings >> bit & 1)
      text += fmt::format("[{}{}] ", kMarks[bit], bit == 6 ? fmt::format(" {}", duplicates) : "");
  }
  return text;
}

const bool kDescribeDefined[] = {
    define("_describe", "", {kPacket}, kString, [](const Packet& p) { return describe_packet(p); }, {.cost = 200}),
    define("_tcp_flag_names", "", {kInt}, kString, [](int64_t flags) { return tcp_flag_names(flags); }, {.cost = 30}),
    define("_tcp_marks", "", {kInt, kInt}, kString,
           [](int64_t findings, int64_t duplicates) { return describe_findings(findings, duplicates); }, {.cost = 30}),
    define("_escaped", "", {kString}, kString, [](Bytes text) { return escaped(text.text()); }, {.cost = 30}),
    define("_hex_dump", "", {kBytes}, kString, [](Bytes bytes) { return hex_dump(bytes, 0, ""); }, {.cost = 2000}),
};

}  // namespace
}  // namespace tq
