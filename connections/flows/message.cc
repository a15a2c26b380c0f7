#include "connections/flows/message.h"

#include "base/hash.h"
#include "protocols/declare.h"
#include "types/time_zone.h"

namespace tq {
namespace {

constexpr uint16_t kIpfixPort = 4739;
constexpr uint16_t kUsualExportPorts[] = {2055, kIpfixPort, 6343, 9995, 9996};

bool is_from_ipfix_file(const Packet& packet) { return packet.origin->link_type == kLinkRawRecord; }

Payload export_payload_of(const Packet& packet) {
  if (is_from_ipfix_file(packet)) return {packet.bytes(), packet.len};
  return packet.layers.flags & kHasUdp ? payload_of(packet) : Payload{};
}

std::optional<ExportFormat> export_format_of(Bytes bytes) {
  if (bytes.size < 4) return std::nullopt;
  if (load_be32(bytes.data) == 5) return ExportFormat::SFlow;
  switch (load_be16(bytes.data)) {
    case 5: return ExportFormat::NetFlow5;
    case 9: return ExportFormat::NetFlow9;
    case 10: return ExportFormat::Ipfix;
    default: return std::nullopt;
  }
}

// Whether sets fill a body of this length, but for zeros at its end, as far as the captured bytes tell.
bool sets_fill(Bytes body, size_t length, uint16_t template_set) {
  size_t at = 0;
  while (body.has(at, 4) && load_be32(body.data + at) != 0) {
    const uint16_t id = load_be16(body.data + at);
    const size_t size = load_be16(body.data + at + 2);
    if (size < 4 || size > length - at || (at == 0 && id < 256 && (id & ~1) != template_set)) return false;
    at += size;
  }
  return at > 0 && (body.size < length || body.from(at).text().find_first_not_of('\0') == std::string::npos);
}

bool samples_fill(Bytes body, size_t length, uint32_t count) {
  size_t at = 0;
  for (; count > 0 && body.has(at, 8); --count) at += 8 + round_up(load_be32(body.data + at + 4), 4);
  return at > 0 && (count > 0 ? body.size < length && at < length : at == length);
}

const bool kExportFilterDefined = define_packet_field(
    "_may_export_flows", kInt,
    [](const Packet& p) -> int64_t {
      return export_format_of(export_payload_of(p).captured) || is_export_over_stream(p);
    },
    1, 4, Reach::Everything);

}  // namespace

bool is_export_over_stream(const Packet& packet) {
  const Bytes header = transport_bytes(packet);
  if (!(packet.layers.flags & (kHasTcp | kHasSctp)) || header.size < 13 || load_be16(header.data + 2) != kIpfixPort)
    return false;
  const Bytes data =
      packet.layers.flags & kHasTcp ? payload_of(packet).captured : header.from(header[12] ? header.size : 28);
  return export_format_of(data) == ExportFormat::Ipfix;
}

std::optional<ExportMessage> read_export_message(const Packet& packet) {
  const auto [bytes, wire_length] = export_payload_of(packet);
  const std::optional<ExportFormat> format = export_format_of(bytes);
  if (!format) return std::nullopt;
  const auto length = static_cast<size_t>(wire_length);
  ExportMessage message{.format = *format, .is_cut = bytes.size < length, .is_expected = true};
  if (is_from_ipfix_file(packet)) {
    message.session = hash_bytes(Bytes::of(packet.origin->file), 0) | 1;
  } else {
    const Bytes ip = packet.bytes().from(packet.layers.network);
    const size_t size = packet.layers.flags & kHasIpv4 ? 4 : 16;
    const Bytes addresses = ip.from(size == 4 ? 12 : 8);
    message.exporter = element_address(addresses.first(size));
    message.collector = element_address(addresses.from(size).first(size)).value_or(Addr{});
    const uint32_t ports = load_be32(transport_bytes(packet).data);
    message.session = uint64_t{ports} + 1;
    message.is_expected =
        std::ranges::count(kUsualExportPorts, ports & 0xffff) || packet.origin->interface_name.starts_with("udp://");
  }

  const auto word = [all = bytes](size_t offset) { return all.has(offset, 4) ? load_be32(all.data + offset) : 0; };
  const size_t agent_size = word(4) == 1 ? 4 : word(4) == 2 ? 16 : 0;
  const size_t header_sizes[] = {24, 20, 16, 24 + agent_size};
  const size_t header_size = header_sizes[static_cast<size_t>(*format)];
  if (bytes.size < header_size) return message.is_cut = true, message;
  message.header = bytes.first(header_size);
  message.body = bytes.from(header_size);
  const size_t body_length = length - header_size;
  const uint32_t first_count = word(0) & 0xffff;
  switch (*format) {
    case ExportFormat::NetFlow5:
      message.count = first_count;
      message.sent = {word(8) * kSecond + word(12) % kSecond, word(4)};
      message.sequence = word(16);
      message.domain = word(20) >> 16;
      message.is_sound = first_count > 0 && body_length == first_count * kNetFlow5RecordSize;
      break;
    case ExportFormat::NetFlow9:
      message.sent = {word(8) * kSecond, word(4)};
      message.sequence = word(12);
      message.domain = word(16);
      message.is_sound = sets_fill(message.body, body_length, 0);
      break;
    case ExportFormat::Ipfix:
      message.sent = {word(4) * kSecond};
      message.sequence = word(8);
      message.domain = word(12);
      message.body = bytes.first(first_count).from(header_size);
      message.is_sound = first_count == length && sets_fill(message.body, body_length, 2);
      break;
    case ExportFormat::SFlow:
      if (agent_size) message.exporter = element_address(bytes.from(8).first(agent_size));
      message.sent = {packet.ts};
      message.domain = word(8 + agent_size);
      message.sequence = word(12 + agent_size);
      message.count = word(20 + agent_size);
      message.is_sound = word(4) <= 2 && samples_fill(message.body, body_length, message.count);
      break;
  }
  // A header alone keeps a session alive, but is too little to recognize.
  message.is_sound |= message.is_expected && body_length == 0 && message.count == 0 &&
                      (*format != ExportFormat::Ipfix || first_count == length);
  return message;
}

std::optional<ExportSet> take_export_set(Bytes& body) {
  const size_t size = body.size >= 4 ? load_be16(body.data + 2) : 0;
  if (size < 4) return std::nullopt;
  const ExportSet set{load_be16(body.data), body.first(size).from(4)};
  body = body.from(size);
  return set;
}

void read_netflow5_record(const ExportMessage& message, Bytes bytes, FlowRecord& record) {
  // Each element with its size; 0 is padding.
  constexpr std::pair<uint16_t, uint8_t> kLayout[] = {{ie::kSourceV4, 4},
                                                      {ie::kDestinationV4, 4},
                                                      {ie::kNextHopV4, 4},
                                                      {ie::kIngress, 2},
                                                      {ie::kEgress, 2},
                                                      {ie::kPackets, 4},
                                                      {ie::kOctets, 4},
                                                      {ie::kStartUptime, 4},
                                                      {ie::kEndUptime, 4},
                                                      {ie::kSourcePort, 2},
                                                      {ie::kDestinationPort, 2},
                                                      {0, 1},
                                                      {ie::kTcpFlags, 1},
                                                      {ie::kProtocol, 1},
                                                      {ie::kClassOfService, 1},
                                                      {ie::kSourceAs, 2},
                                                      {ie::kDestinationAs, 2},
                                                      {ie::kSourcePrefixV4, 1},
                                                      {ie::kDestinationPrefixV4, 1}};
  record.clear();
  for (const auto& [element, size] : kLayout) {
    if (element) record.add(element, bytes.first(size));
    bytes = bytes.from(size);
  }
  record.add(ie::kEngineType, message.header.from(20).first(1));
  record.add(ie::kEngineId, message.header.from(21).first(1));
  record.add_number(ie::kSamplingInterval, load_be16(message.header.data + 22) & 0x3fff);
}

}  // namespace tq
