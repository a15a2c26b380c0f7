// Pairs ICMP's and ICMPv6's echo replies with their requests.
#include "protocols/declare.h"
#include "types/time_zone.h"
#include "types/tracker.h"

namespace tq {
namespace {

constexpr int64_t kEchoTimeout = 300 * kSecond;

enum class Echo : uint8_t { None, Request, Reply };

Echo echo_of(const Packet& packet) {
  const Bytes header = transport_bytes(packet);
  if (!header.has(0, 8)) return Echo::None;
  // ICMP's timestamps are paired too.
  if (packet.layers.proto == kProtoIcmp)
    return header[0] == 8 || header[0] == 13   ? Echo::Request
           : header[0] == 0 || header[0] == 14 ? Echo::Reply
                                               : Echo::None;
  if (packet.layers.proto == kProtoIcmpv6)
    return header[0] == 128 ? Echo::Request : header[0] == 129 ? Echo::Reply : Echo::None;
  return Echo::None;
}

// Who asks, who is asked, the identifier and the sequence number.
Speculated<Flow> echo_key(const Packet& packet) {
  const Echo echo = echo_of(packet);
  if (echo == Echo::None) return {};
  const uint8_t* ip = packet.data + packet.layers.network;
  const auto address = [&](size_t side) {
    return packet.layers.flags & kHasIpv4 ? Addr::v4(load_be32(ip + 12 + side * 4)) : Addr::v6(ip + 8 + side * 16);
  };
  const uint8_t* header = transport_bytes(packet).data;
  const size_t asker = echo == Echo::Reply;
  return {{address(asker), address(1 - asker), load_be16(header + 4), load_be16(header + 6), packet.layers.proto},
          true};
}

class EchoTracker final : public Tracker {
 public:
  explicit EchoTracker(const TrackerSetup& setup) : output_(setup.output) {}

  size_t state_size() const override { return sizeof(std::optional<int64_t>); }

  int64_t add(void* state, const TrackerInput& input) override {
    auto& asked_at = *static_cast<std::optional<int64_t>*>(state);
    const Packet& packet = input.packet();
    const Echo echo = echo_of(packet);
    if (echo == Echo::Reply && asked_at) output_.set(0, input.row, saturated_subtract(packet.ts, *asked_at));
    if (echo != Echo::Request) return kEmpty;
    asked_at = packet.ts;
    return saturated_add(input.clock, kEchoTimeout);
  }

  void end(void* /*state*/) override {}

 private:
  TrackerOutput& output_;
};

const bool kEchoesRegistered[] = {
    define_packet_field(
        "_echo", kFlow, [](const Packet& packet) { return echo_key(packet); }, 64, 3),
    register_tracker({
        .name = "_echoes",
        .key = "_echo",
        .outputs = {{"_echo_time", kDuration}},
        .make = [](const TrackerSetup& setup) { return std::make_unique<EchoTracker>(setup); },
        .entry = "echo request",
        .lifetime = kEchoTimeout,
    }),
};

}  // namespace
}  // namespace tq
