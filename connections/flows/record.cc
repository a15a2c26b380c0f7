#include "connections/flows/record.h"

#include <cmath>

#include "base/saturate.h"
#include "protocols/decode/layers.h"
#include "types/time_zone.h"

namespace tq {

void FlowRecord::clear() {
  for (const auto& [element, value] : values_) {
    if (element < places_.size()) places_[element] = 0;
  }
  values_.clear();
  sampled_.reset();
  arena_.clear();
}

void FlowRecord::add(uint64_t element, Bytes value) {
  values_.emplace_back(element, value);
  if (element < places_.size() && !places_[element]) places_[element] = values_.size();
}

void FlowRecord::add_number(uint64_t element, uint64_t number) {
  auto* bytes = arena_.array<uint8_t>(8);
  store(bytes, __builtin_bswap64(number));
  add(element, {bytes, 8});
}

Bytes FlowRecord::find(uint64_t element) const {
  if (element < places_.size()) return places_[element] ? values_[places_[element] - 1].second : Bytes{};
  for (const auto& [each, value] : values_) {
    if (each == element) return value;
  }
  return {};
}

std::optional<int64_t> FlowRecord::number(std::initializer_list<uint64_t> elements) const {
  for (const uint64_t element : elements) {
    if (const Bytes value = find(element); !value.empty()) return element_time(value, 1);
  }
  return std::nullopt;
}

// A template may have both, and leave those of the other version zero.
std::optional<Addr> FlowRecord::address(uint16_t v4, uint16_t v6) const {
  const auto is_set = [this](uint16_t element) {
    return find(element).text().find_first_not_of('\0') != std::string::npos;
  };
  const bool is_v6 =
      !is_set(ie::kSourceV4) && !is_set(ie::kDestinationV4) && (is_set(ie::kSourceV6) || is_set(ie::kDestinationV6));
  return element_address(find(find(v4).empty() || (is_v6 && !find(v6).empty()) ? v6 : v4));
}

void FlowRecord::read_sampled_header() {
  static const Origin ethernet{.link_type = kLinkEthernet, .nanoseconds = true};
  static const Origin raw_ip{.link_type = kLinkRawIp, .nanoseconds = true};
  const bool is_frame = !find(ie::kFrameSection).empty() && number({ie::kFrameType}).value_or(1) == 1;
  const std::optional<int64_t> size = number({is_frame ? ie::kFrameSize : ie::kIpTotalLength});
  Bytes header = find(is_frame ? ie::kFrameSection : ie::kIpSection);
  if (size > 0) header = header.first(*size);
  if (const auto unpadded = number({ie::kSectionSize})) header = header.first(*unpadded);
  if (header.empty() || number({ie::kSectionOffset}) > 0) return;
  auto* bytes = arena_.array<uint8_t>(header.size + kPacketSlack);
  std::fill_n(std::copy_n(header.data, header.size, bytes), kPacketSlack, 0);
  const auto captured = static_cast<uint32_t>(header.size);
  Packet& packet = sampled_.emplace(Packet{bytes, captured, captured, 0, is_frame ? &ethernet : &raw_ip});
  if (size > 0) packet.len = std::min<int64_t>(*size, UINT32_MAX);
  decode_layers({&packet, 1});
  const Layers layers = packet.layers;
  if (size <= 0) packet.len = std::max<int64_t>(captured, layers.network + ip_length(packet));
  if (!number({ie::kPackets, ie::kTotalPackets, ie::kOctets, ie::kTotalOctets})) {
    add_number(ie::kPackets, 1);
    add_number(ie::kOctets, packet.len);
  }

  const auto take = [this](uint16_t element, Bytes from, size_t offset, size_t count) {
    if (from.has(offset, count)) add(element, from.from(offset).first(count));
  };
  if (is_frame) {
    take(ie::kDestinationMac, header, 0, 6);
    take(ie::kSourceMac, header, 6, 6);
    const uint16_t type = header.has(12, 4) ? load_be16(header.data + 12) : 0;
    if (type == 0x8100 || type == 0x88a8) add_number(ie::kDot1qVlan, load_be16(header.data + 14) & 0xfff);
  }
  const Bytes ip = header.from(layers.network);
  if (layers.flags & kHasIpv4) {
    take(ie::kClassOfService, ip, 1, 1);
    take(ie::kSourceV4, ip, 12, 4);
    take(ie::kDestinationV4, ip, 16, 4);
  } else if (layers.flags & kHasIpv6) {
    if (ip.size >= 2) add_number(ie::kClassOfService, load_be16(ip.data) >> 4 & 0xff);
    take(ie::kSourceV6, ip, 8, 16);
    take(ie::kDestinationV6, ip, 24, 16);
  }
  if (layers.flags & kHasProto) add_number(ie::kProtocol, layers.proto);
  if (layers.flags & kHasPorts) {
    take(ie::kSourcePort, transport_bytes(packet), 0, 2);
    take(ie::kDestinationPort, transport_bytes(packet), 2, 2);
  }
  if (layers.flags & kHasTcp) take(ie::kTcpFlags, transport_bytes(packet), 13, 1);
}

std::array<std::optional<int64_t>, 2> FlowRecord::times(const ExportTime& sent,
                                                        std::optional<int64_t> boot_time) const {
  constexpr int64_t kMilli = kSecond / 1000;
  constexpr uint32_t kMostMillisAhead = 24 * 3600 * 1000;
  std::optional<uint32_t> uptime = sent.uptime;
  if (const auto own = element_time(find(ie::kInitTime), kMilli)) boot_time = own;
  if (!uptime && boot_time) uptime = static_cast<uint32_t>((sent.time - *boot_time) / kMilli);

  // The element of each end follows that of its start, but for uptimes.
  const auto time_of = [&](int side) -> std::optional<int64_t> {
    if (const auto time = element_ntp_time(find(ie::kStartNanoseconds + side), false)) return time;
    if (const auto time = element_ntp_time(find(ie::kStartMicroseconds + side), true)) return time;
    if (const auto time = element_time(find(ie::kStartMilliseconds + side), kMilli)) return time;
    if (const auto time = element_time(find(ie::kStartSeconds + side), kSecond)) return time;
    if (const auto age = element_time(find(ie::kStartDelta + side), 1000)) return sent.time - *age;
    const std::optional<uint64_t> then = element_number(find(side ? ie::kEndUptime : ie::kStartUptime));
    if (!then || !uptime) return std::nullopt;
    // Uptimes wrap after 49 days. A flow may also end a little after its message's header was written.
    const uint32_t shifted_age = *uptime - static_cast<uint32_t>(*then) + kMostMillisAhead;
    return sent.time - (int64_t{shifted_age} - kMostMillisAhead) * kMilli;
  };
  std::optional<int64_t> start = time_of(0);
  std::optional<int64_t> end = time_of(1);
  if (sampled_ && !start && !end) {
    start = element_ntp_time(find(ie::kObservedNanoseconds), false);
    if (!start) start = element_ntp_time(find(ie::kObservedMicroseconds), true);
    if (!start) start = element_time(find(ie::kObservedMilliseconds), kMilli);
    if (!start) start = element_time(find(ie::kObservedSeconds), kSecond);
    end = start;
  }
  std::optional<int64_t> duration = element_time(find(ie::kDurationMicroseconds), 1000);
  if (!duration) duration = element_time(find(ie::kDurationMilliseconds), kMilli);
  if (duration && start && !end) end = saturated_add(*start, *duration);
  if (duration && end && !start) start = saturated_subtract(*end, *duration);
  return {start, end};
}

std::optional<int64_t> FlowRecord::sampling_rate() const {
  const auto value = [this](uint16_t element) { return static_cast<double>(number({element}).value_or(0)); };
  const auto ratio = [](double all, double taken) { return taken > 0 ? all / taken : 0; };
  for (const double rate : {value(ie::kSamplingInterval), value(ie::kSamplerInterval),
                            // An interval with no space is what some exporters call the rate.
                            find(ie::kPacketSpace).empty() ? value(ie::kPacketInterval)
                                                           : ratio(value(ie::kPacketInterval) + value(ie::kPacketSpace),
                                                                   value(ie::kPacketInterval)),
                            ratio(value(ie::kTimeInterval) + value(ie::kTimeSpace), value(ie::kTimeInterval)),
                            ratio(value(ie::kSamplingPopulation), value(ie::kSamplingSize)),
                            ratio(1, element_float(find(ie::kSamplingProbability)).value_or(0))}) {
    if (rate >= 1 && rate < 1e18) return std::llround(rate);
  }
  return std::nullopt;
}

Bytes FlowRecord::pack(Arena& arena) const {
  size_t size = 0;
  for (const auto& [element, value] : values_) size += kPackedElementHeader + value.size;
  auto* const packed = arena.array<uint8_t>(size);
  uint8_t* next = packed;
  for (const auto& [element, value] : values_) {
    store(next, element);
    store(next + 8, static_cast<uint16_t>(value.size));
    next = std::copy_n(value.data, value.size, next + kPackedElementHeader);
  }
  return {packed, size};
}

}  // namespace tq
