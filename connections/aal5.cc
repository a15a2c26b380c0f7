// The first step of `reassemble`: replaces ATM cells by their AAL5 packets, circuit by circuit.
#include "protocols/declare.h"
#include "protocols/derived_packets.h"
#include "protocols/link/atm.h"
#include "types/time_zone.h"
#include "types/tracker.h"

namespace tq {
namespace {

constexpr int64_t kCircuitTimeout = 300 * kSecond;
constexpr size_t kAal5TrailerSize = 8;
constexpr size_t kLargestAal5Packet = round_up(0xffff + kAal5TrailerSize, kAtmPayloadSize);

// Empty unless the packet is a whole cell of a user's data.
Bytes user_cell_of(const Packet& packet) {
  const Bytes cell = atm_cell_of(packet);
  return cell.has(0, kAtmHeaderSize + kAtmPayloadSize) && !(cell[3] & 8) ? cell : Bytes{};
}

class Aal5Tracker final : public Tracker {
 public:
  explicit Aal5Tracker(const TrackerSetup& setup) : heap_(setup.heap), report_(setup.report), output_(setup.output) {}

  size_t state_size() const override { return sizeof(void*); }

  int64_t add(void* state, const TrackerInput& input) override {
    const Packet& packet = input.packet();
    const Bytes cell = user_cell_of(packet);
    if (cell.empty()) return output_.set(0, input.row, packet), kEmpty;
    Payloads*& payloads = *static_cast<Payloads**>(state);
    if (!payloads) payloads = std::pmr::polymorphic_allocator<>(&heap_).new_object<Payloads>();
    *payloads += cell.from(kAtmHeaderSize).first(kAtmPayloadSize).text();
    const bool is_last = cell[3] & 2;
    if (is_last || payloads->size() >= kLargestAal5Packet) {
      // The trailer's length shows whether a cell was lost.
      const size_t room = payloads->size() - kAal5TrailerSize;
      const size_t length = load_be16(payloads->data() + room + 2);
      if (is_last && length > 0 && length <= room && room - length < kAtmPayloadSize) {
        output_.set(0, input.row, whole_packet(packet, cell, Bytes::of(*payloads).first(length)));
      } else {
        ++report_.incomplete_messages;
      }
      payloads->clear();
    }
    return saturated_add(input.clock, kCircuitTimeout);
  }

  void end(void* state) override {
    Payloads* payloads = std::exchange(*static_cast<Payloads**>(state), nullptr);
    if (!payloads->empty()) ++report_.incomplete_messages;
    std::pmr::polymorphic_allocator<>(&heap_).delete_object(payloads);
  }

 private:
  // Those of a circuit's cells since its last packet.
  using Payloads = std::pmr::string;

  Packet whole_packet(const Packet& last, Bytes cell, Bytes data) {
    const size_t size = kAtmHeaderSize + data.size;
    auto* bytes = output_.arena->array<uint8_t>(size + kPacketSlack);
    std::fill_n(std::copy_n(data.data, data.size, std::copy_n(cell.data, kAtmHeaderSize, bytes)), kPacketSlack, 0);
    return derive_packet(last, derived_.relinked(last.origin, kLinkAtmAal5), {bytes, size}, size);
  }

  Heap& heap_;
  Report& report_;
  TrackerOutput& output_;
  DerivedPackets derived_;
};

const bool kAal5Registered[] = {
    define_packet_field(
        "_circuit", kInt,
        [](const Packet& packet) {
          const Bytes cell = user_cell_of(packet);
          if (cell.empty()) return uint64_t{0};
          return (uint64_t{packet.origin->interface_id} << 24 | (load_be32(cell.data) >> 4 & 0xffffff)) + 1;
        },
        58),
    register_tracker({
        .name = "_aal5",
        .key = "_circuit",
        .gives = TrackerKind::Gives::Packets,
        .outputs = {{"packet", kPacket}},
        .make = [](const TrackerSetup& setup) { return std::make_unique<Aal5Tracker>(setup); },
        .passes_key_zero = true,
        .entry = "ATM circuit",
        .lifetime = kCircuitTimeout,
    }),
};

}  // namespace
}  // namespace tq
