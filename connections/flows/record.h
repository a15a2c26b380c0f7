// One flow record, as IPFIX's elements, whichever protocol brought it.
#pragma once

#include <array>

#include "base/arena.h"
#include "connections/flows/elements.h"
#include "types/packet.h"

namespace tq {

// The elements that tq itself reads or makes.
namespace ie {
enum : uint16_t {
  kOctets = 1,
  kPackets = 2,
  kProtocol = 4,
  kClassOfService = 5,
  kTcpFlags = 6,
  kSourcePort = 7,
  kSourceV4 = 8,
  kSourcePrefixV4 = 9,
  kIngress = 10,
  kDestinationPort = 11,
  kDestinationV4 = 12,
  kDestinationPrefixV4 = 13,
  kEgress = 14,
  kNextHopV4 = 15,
  kSourceAs = 16,
  kDestinationAs = 17,
  kBgpNextHopV4 = 18,
  kEndUptime = 21,
  kStartUptime = 22,
  kPostOctets = 23,
  kPostPackets = 24,
  kSourceV6 = 27,
  kDestinationV6 = 28,
  kSourcePrefixV6 = 29,
  kDestinationPrefixV6 = 30,
  kSamplingInterval = 34,
  kEngineType = 38,
  kEngineId = 39,
  kSamplerId = 48,
  kSamplerInterval = 50,
  kSourceMac = 56,
  kVlan = 58,
  kPostVlan = 59,
  kNextHopV6 = 62,
  kBgpNextHopV6 = 63,
  kDestinationMac = 80,
  kTotalOctets = 85,
  kTotalPackets = 86,
  kExporterV4 = 130,
  kExporterV6 = 131,
  kLineCard = 141,
  kMeteringProcess = 143,
  kTemplateId = 145,
  kDomain = 149,
  kStartSeconds = 150,
  kStartMilliseconds = 152,
  kStartMicroseconds = 154,
  kStartNanoseconds = 156,
  kStartDelta = 158,
  kInitTime = 160,
  kDurationMilliseconds = 161,
  kDurationMicroseconds = 162,
  kUdpSourcePort = 180,
  kUdpDestinationPort = 181,
  kTcpSourcePort = 182,
  kTcpDestinationPort = 183,
  kIpTotalLength = 224,
  kInitiatorOctets = 231,
  kResponderOctets = 232,
  kDot1qVlan = 243,
  kInitiatorPackets = 298,
  kResponderPackets = 299,
  kSelectorId = 302,
  kPacketInterval = 305,
  kPacketSpace = 306,
  kTimeInterval = 307,
  kTimeSpace = 308,
  kSamplingSize = 309,
  kSamplingPopulation = 310,
  kSamplingProbability = 311,
  kFrameSize = 312,
  kIpSection = 313,
  kFrameSection = 315,
  kObservedSeconds = 322,
  kObservedMilliseconds = 323,
  kObservedMicroseconds = 324,
  kObservedNanoseconds = 325,
  kLayer2Octets = 352,
  kFrameType = 408,
  kSectionOffset = 409,
  kSectionSize = 410,
};
}  // namespace ie

// When a message left its exporter.
struct ExportTime {
  int64_t time = 0;
  std::optional<uint32_t> uptime;  // in milliseconds; IPFIX has none
};

class FlowRecord {
 public:
  void clear();
  // The value is borrowed. Of an element that repeats, the first counts.
  void add(uint64_t element, Bytes value);
  void add_number(uint64_t element, uint64_t number);
  // Adds what the header of a sampled packet tells, if the record has one.
  void read_sampled_header();

  // Empty if the record lacks it.
  Bytes find(uint64_t element) const;
  // Of the first of these that the record has.
  std::optional<int64_t> number(std::initializer_list<uint64_t> elements) const;
  std::optional<Addr> address(uint16_t v4, uint16_t v6) const;
  // The start and the end. `boot_time` is the exporter's, if it has told it.
  std::array<std::optional<int64_t>, 2> times(const ExportTime& sent, std::optional<int64_t> boot_time) const;
  // One packet in so many, if the record itself says.
  std::optional<int64_t> sampling_rate() const;
  // With its layers decoded; valid until clear().
  const std::optional<Packet>& sampled_packet() const { return sampled_; }
  Bytes pack(Arena& arena) const;

 private:
  std::vector<std::pair<uint64_t, Bytes>> values_;
  std::array<uint32_t, 512> places_{};  // of the low elements in `values_`, from 1
  std::optional<Packet> sampled_;
  Arena arena_;
};

}  // namespace tq
