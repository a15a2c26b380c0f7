// The flow samples of sFlow version 5, as IPFIX's elements.
#include "connections/flows/message.h"

namespace tq {
namespace {

// Reads XDR. Past the end it gives zeros and empty bytes, and remembers that.
struct XdrReader {
  Bytes rest;
  bool has_failed = false;

  Bytes take(size_t size) {
    has_failed |= size > rest.size;
    const Bytes taken = has_failed ? Bytes{} : rest.first(size);
    rest = rest.from(has_failed ? rest.size : round_up(size, 4));
    return taken;
  }
  uint32_t word() { return element_number(take(4)).value_or(0); }
  Bytes opaque() { return take(word()); }
  Bytes address() {
    const uint32_t type = word();
    return take(type == 1 ? 4 : type == 2 ? 16 : 0);
  }
};

void read_sflow_header(XdrReader& in, FlowRecord& record) {
  const uint32_t protocol = in.word();
  const uint32_t length = in.word();
  const uint32_t stripped = in.word();
  const Bytes header = in.opaque();
  record.add_number(ie::kOctets, length);
  const bool is_ip = protocol == 11 || protocol == 12;
  if (protocol != 1 && !is_ip) return;
  record.add(is_ip ? ie::kIpSection : ie::kFrameSection, header);
  record.add_number(is_ip ? ie::kIpTotalLength : ie::kFrameSize, length - std::min(stripped, length));
}

void read_sflow_gateway(XdrReader& in, FlowRecord& record) {
  const Bytes next_hop = in.address();
  if (!next_hop.empty()) record.add(next_hop.size == 4 ? ie::kBgpNextHopV4 : ie::kBgpNextHopV6, next_hop);
  // The destination is the last of the path, or with no path the router's own.
  Bytes destination = in.take(4);
  record.add(ie::kSourceAs, in.take(4));
  in.word();
  for (uint32_t segments = in.word(); segments > 0 && !in.has_failed; --segments) {
    in.word();
    const Bytes path = in.take(size_t{4} * in.word());
    if (!path.empty()) destination = path.from(path.size - 4);
  }
  record.add(ie::kDestinationAs, destination);
}

// Returns the length that it gives, if it is a summary of the packet.
Bytes read_sflow_record(uint32_t format, XdrReader& in, FlowRecord& record) {
  const auto take = [&](size_t size, std::initializer_list<uint16_t> elements) {
    for (const uint16_t element : elements) record.add(element, in.take(size));
  };
  const Bytes length = format >= 2 && format <= 4 ? in.take(4) : Bytes{};
  switch (format) {
    case 1: read_sflow_header(in, record); break;
    case 2: take(6, {ie::kSourceMac, ie::kDestinationMac}); break;
    case 3:
    case 4:
      take(4, {ie::kProtocol});
      format == 3 ? take(4, {ie::kSourceV4, ie::kDestinationV4}) : take(16, {ie::kSourceV6, ie::kDestinationV6});
      take(4, {ie::kSourcePort, ie::kDestinationPort, ie::kTcpFlags, ie::kClassOfService});
      break;
    case 1001:
      // An agent gives 0 for a number that it does not know, and some give all ones.
      for (const uint16_t element : {ie::kVlan, ie::kPostVlan}) {
        if (const uint32_t vlan = in.word(); vlan != 0 && vlan != UINT32_MAX) record.add_number(element, vlan);
        in.word();
      }
      break;
    case 1002:
      if (const Bytes next_hop = in.address(); next_hop.size == 16) {
        record.add(ie::kNextHopV6, next_hop);
        take(4, {ie::kSourcePrefixV6, ie::kDestinationPrefixV6});
      } else if (!next_hop.empty()) {
        record.add(ie::kNextHopV4, next_hop);
        take(4, {ie::kSourcePrefixV4, ie::kDestinationPrefixV4});
      }
      break;
    case 1003: read_sflow_gateway(in, record); break;
    default: break;
  }
  return length;
}

}  // namespace

SFlowSample take_sflow_sample(Bytes& body, FlowRecord& record) {
  XdrReader outer{body};
  const uint32_t format = outer.word();
  XdrReader in{outer.opaque()};
  body = outer.rest;
  if (outer.has_failed) return SFlowSample::Damaged;
  const bool is_expanded = format == 3;
  if (format != 1 && !is_expanded) return SFlowSample::Other;

  record.clear();
  record.add_number(ie::kPackets, 1);
  in.take(is_expanded ? 12 : 8);  // the sequence number and the source
  record.add(ie::kSamplingInterval, in.take(4));
  in.take(8);  // the pool and the drops
  for (const uint16_t element : {ie::kIngress, ie::kEgress}) {
    // The other forms are a reason for a discard, and a count of interfaces.
    const uint32_t first = in.word();
    const uint32_t index = is_expanded ? in.word() : first;
    if ((is_expanded ? first : first >> 30) == 0) record.add_number(element, index);
  }
  Bytes length;
  for (uint32_t count = in.word(); count > 0 && !in.has_failed; --count) {
    const uint32_t kind = in.word();
    XdrReader part{in.opaque()};
    const Bytes own_length = read_sflow_record(kind, part, record);
    if (length.empty()) length = own_length;
    in.has_failed |= part.has_failed;
  }
  if (!length.empty()) record.add(ie::kOctets, length);
  return in.has_failed ? SFlowSample::Damaged : SFlowSample::Flow;
}

}  // namespace tq
