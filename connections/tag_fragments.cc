// `tag_fragments`: lets each later fragment be counted under the ports of its datagram.
//
// It becomes a copy of the first fragment's headers, with its own length and number. One that comes before the first
// waits for it, and takes its time.
#include <vector>

#include "connections/fragments.h"
#include "connections/kept_packet.h"
#include "functions/lift.h"
#include "types/tracker.h"

namespace tq {
namespace {

constexpr size_t kMostWaiting = 8192;

class FragmentTagger final : public Tracker {
 public:
  explicit FragmentTagger(const TrackerSetup& setup)
      : heap_(setup.heap), report_(setup.report), output_(setup.output) {}

  size_t state_size() const override { return sizeof(void*); }

  int64_t add(void* state, const TrackerInput& input) override {
    const Packet& packet = input.packet();
    const std::optional<Fragment> fragment = read_fragment(packet);
    if (!fragment) return output_.set(0, output_.add_record(), packet), kEmpty;
    Tags*& tags = *static_cast<Tags**>(state);
    if (tags &&
        (tags->key != fragment->key || !is_in_time(packet.ts, tags->last_time) || tags->waiting.size() == kMostWaiting))
      end(state);
    if (!tags) tags = std::pmr::polymorphic_allocator<>(&heap_).new_object<Tags>(heap_);
    tags->key = fragment->key;
    tags->last_time = packet.ts;
    if (fragment->offset == 0) {
      output_.set(0, output_.add_record(), packet);
      tags->first.keep(headers_of(packet), 0);
    } else {
      tags->waiting.push_back({packet.len, packet.number});
    }
    if (!tags->first.empty()) give_waiting(*tags, packet.ts);
    return saturated_add(input.clock, kFragmentTimeout + 1);
  }

  void end(void* state) override {
    Tags* tags = std::exchange(*static_cast<Tags**>(state), nullptr);
    if (!tags->waiting.empty()) ++report_.incomplete_messages;
    std::pmr::polymorphic_allocator<>(&heap_).delete_object(tags);
  }

 private:
  struct Later {
    uint32_t len;
    uint64_t number;
  };
  struct Tags {
    explicit Tags(Heap& heap) : first(heap), waiting(&heap) {}

    DatagramKey key{};
    int64_t last_time = 0;
    KeptPacket first;
    std::pmr::vector<Later> waiting;
  };

  // Up to the ports, so that nothing else is seen twice.
  static Packet headers_of(Packet packet) {
    packet.caplen = std::min<uint32_t>(through_ip(packet).size, packet.layers.transport + 4);
    packet.layers.trailer = 0;
    packet.annex_size = 0;
    packet.reassembled = false;
    return packet;
  }

  void give_waiting(Tags& tags, int64_t ts) {
    for (const Later& later : tags.waiting) {
      const Row row = output_.add_record();
      Packet tagged = copy_packet(tags.first.packet(), *output_.arena);
      tagged.len = later.len;
      tagged.number = later.number;
      tagged.ts = ts;
      output_.set(0, row, tagged);
    }
    tags.waiting.clear();
  }

  Heap& heap_;
  Report& report_;
  TrackerOutput& output_;
};

const bool kTaggerRegistered = register_tracker({
    .name = "tag_fragments",
    .key = "_datagram",
    .gives = TrackerKind::Gives::Records,
    .outputs = {{"packet", kPacket}},
    .make = [](const TrackerSetup& setup) { return std::make_unique<FragmentTagger>(setup); },
    .passes_key_zero = true,
    .ignores_parts = true,
    .entry = "datagram",
    .lifetime = kFragmentTimeout,
    .most_for_a_packet = kMostWaiting + 1,
});

}  // namespace
}  // namespace tq
