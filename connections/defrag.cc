// `defrag`: replaces IPv4 and IPv6 fragments by their datagram, at the fragment that completes it.
#include <map>
#include <utility>

#include "base/checksum.h"
#include "connections/fragments.h"
#include "functions/lift.h"
#include "protocols/derived_packets.h"
#include "types/tracker.h"

namespace tq {
namespace {

struct Datagram {
  struct Piece {
    size_t length;
    std::pmr::string captured;
  };

  explicit Datagram(Heap& heap) : headers(&heap), pieces(&heap) {}

  void add(const Fragment& fragment, const Packet& packet) {
    if (fragment.is_last && !length) length = fragment.offset + fragment.length;
    if (fragment.offset == 0 && headers.empty()) {
      headers = packet.bytes().first(fragment.headers_size).text();
      if (fragment.link_at) headers[fragment.link_at] = static_cast<char>(fragment.next_header);
      origin = packet.origin;
      network = packet.layers.network;
    }
    Piece& piece =
        pieces.try_emplace(fragment.offset, Piece{0, std::pmr::string(headers.get_allocator())}).first->second;
    if (fragment.length <= piece.length) return;
    held += fragment.data.size - piece.captured.size();
    piece.length = fragment.length;
    piece.captured = fragment.data.text();
    // Only the pieces that this one joins to the start are looked at, so the work stays linear.
    if (fragment.offset > covered) return;
    const size_t before = std::exchange(covered, std::max(covered, fragment.offset + fragment.length));
    for (auto next = pieces.upper_bound(before); next != pieces.end() && next->first <= covered; ++next) {
      covered = std::max(covered, next->first + next->second.length);
    }
  }
  bool is_whole() const { return length && covered >= *length && !headers.empty(); }

  DatagramKey key{};
  int64_t last_time = 0;
  size_t held = 0;  // bytes in `pieces`
  std::pmr::string headers;
  std::pmr::map<size_t, Piece> pieces;
  std::optional<size_t> length;
  size_t covered = 0;  // bytes from the start that have arrived
  const Origin* origin = nullptr;
  size_t network = 0;
};

// Makes an IP header that of a whole datagram of `length` bytes in all.
void mend_ip_header(uint8_t* ip, size_t length) {
  const auto put = [&](size_t at, size_t value) { store(ip + at, __builtin_bswap16(value > 0xffff ? 0 : value)); };
  if (ip[0] >> 4 == 6) return put(4, length - 40);
  put(2, length);
  put(6, (ip[6] & 0xc0U) << 8);
  put(10, 0);
  put(10, internet_checksum({ip, (ip[0] & 15U) * size_t{4}}));
}

class DefragTracker final : public Tracker {
 public:
  explicit DefragTracker(const TrackerSetup& setup) : heap_(setup.heap), report_(setup.report), output_(setup.output) {}

  size_t state_size() const override { return sizeof(void*); }

  int64_t add(void* state, const TrackerInput& input) override {
    // Only fragments that overlap many times can take more.
    constexpr size_t kMostHeldBytes = 256 << 10;
    const Packet& packet = input.packet();
    const std::optional<Fragment> fragment = read_fragment(packet);
    if (!fragment) {
      if (packet.layers.flags & kIsFragment) report_.count_incomplete(packet.number);
      return output_.set(0, input.row, packet), kEmpty;
    }
    Datagram*& datagram = *static_cast<Datagram**>(state);
    if (datagram && (datagram->key != fragment->key || !is_in_time(packet.ts, datagram->last_time) ||
                     datagram->held > kMostHeldBytes))
      end(state);
    if (!datagram) datagram = std::pmr::polymorphic_allocator<>(&heap_).new_object<Datagram>(heap_);
    datagram->key = fragment->key;
    datagram->last_time = packet.ts;
    datagram->add(*fragment, packet);
    if (!datagram->is_whole()) return saturated_add(input.clock, kFragmentTimeout + 1);
    output_.set(0, input.row, join(*datagram, packet));
    std::pmr::polymorphic_allocator<>(&heap_).delete_object(std::exchange(datagram, nullptr));
    return kEmpty;
  }

  void end(void* state) override {
    ++report_.incomplete_messages;
    std::pmr::polymorphic_allocator<>(&heap_).delete_object(std::exchange(*static_cast<Datagram**>(state), nullptr));
  }

 private:
  // Where fragments overlap, the one of lower offset wins. The bytes end where the snap length first cut one.
  Packet join(const Datagram& datagram, const Packet& last) {
    const size_t start = datagram.headers.size();
    const size_t length = datagram.length.value_or(0);
    auto* frame = output_.arena->array<uint8_t>(start + length + kPacketSlack);
    std::ranges::copy(datagram.headers, frame);
    size_t filled = 0;
    for (const auto& [offset, piece] : datagram.pieces) {
      if (offset > filled) break;
      const Bytes fresh = Bytes::of(piece.captured).from(filled - offset).first(length - filled);
      std::copy_n(fresh.data, fresh.size, frame + start + filled);
      filled += fresh.size;
    }
    std::fill_n(frame + start + filled, kPacketSlack, 0);
    mend_ip_header(frame + datagram.network, start + length - datagram.network);
    const Origin* origin = derived_.relinked(datagram.origin, datagram.origin->link_type);
    return derive_packet(last, origin, {frame, start + filled}, start + length);
  }

  Heap& heap_;
  Report& report_;
  TrackerOutput& output_;
  DerivedPackets derived_;
};

const bool kDefragRegistered = register_tracker({
    .name = "defrag",
    .key = "_datagram",
    .gives = TrackerKind::Gives::Packets,
    .outputs = {{"packet", kPacket}},
    .make = [](const TrackerSetup& setup) { return std::make_unique<DefragTracker>(setup); },
    .starts_anew = true,
    .passes_key_zero = true,
    .entry = "unfinished datagram",
    .lifetime = kFragmentTimeout,
});

}  // namespace
}  // namespace tq
