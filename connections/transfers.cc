// `transfers`: when a TCP connection ends, a record for each direction that carried data. It has the headers of the
// first packet with data, and the measures of transfer.h.
#include "connections/connection.h"
#include "connections/kept_packet.h"
#include "connections/transfer.h"
#include "functions/lift.h"
#include "types/tracker.h"

namespace tq {
namespace {

class TransfersTracker final : public Tracker {
 public:
  enum Output : uint8_t {
    kFirstPacket,
    kIsFromClient,
    kData,
    kResent,
    kLost,
    kMissed,
    kZeroWindows,
    kLeastRtt,
    kMeanRtt,
    kMostRtt,
    kFirstCause
  };

  static std::vector<TrackerKind::Output> outputs() {
    return {{"packet", kPacket},        {"from_client", kBool},       {"data_bytes", kInt},
            {"resent_bytes", kInt},     {"lost_bytes", kInt},         {"missed_bytes", kInt},
            {"zero_windows", kInt},     {"min_rtt", kDuration},       {"mean_rtt", kDuration},
            {"max_rtt", kDuration},     {"receiver_time", kDuration}, {"loss_time", kDuration},
            {"path_time", kDuration},   {"sender_time", kDuration},   {"server_time", kDuration},
            {"unknown_time", kDuration}};
  }

  explicit TransfersTracker(const TrackerSetup& setup) : heap_(setup.heap), output_(setup.output) {}

  size_t state_size() const override { return sizeof(State); }

  [[gnu::flatten]] int64_t add(void* memory, const TrackerInput& input) override {
    State& state = *static_cast<State*>(memory);
    const Packet& packet = input.packet();
    const Bytes header = transport_bytes(packet);
    if ((packet.layers.flags & (kHasTcp | kIsFragment)) != kHasTcp || !header.has(0, 16))
      return state.is_open ? state.deadline : kEmpty;
    const Payload payload = payload_of(packet);
    const Segment plain = segment_of(packet, payload);
    if (state.is_open && state.connection.is_ended_by(plain)) end(&state);
    if (!state.is_open) state.first_time = packet.ts;
    const TimedSegment segment(plain, packet, state.first_time);
    if (!std::exchange(state.is_open, true)) {
      state.connection.open(segment, segment.has(Segment::kSyn)
                                         ? Speaker::Unknown
                                         : guess_speaker(sample_of(packet, payload.captured, segment.length)));
      state.opened_at = input.clock;
    }
    const bool was_closed = state.connection.is_closed();
    state.connection.note(segment);
    if (!was_closed) state.last_time = segment.ts;

    Direction* own = direction(state, segment.side);
    own->transfer.add(segment, state.connection.is_from_client(segment), direction(state, 1 - segment.side)->transfer,
                      heap_);
    if (own->transfer.has_data() && !own->first) own->first = keep(packet, segment);
    return state.deadline = saturated_add(input.clock, state.connection.is_closed() ? kLingering : kShortMemory);
  }

  void end(void* memory) override {
    State& state = *static_cast<State*>(memory);
    if (!state.is_open) return;
    const Side client = state.connection.client();
    for (const Side side : {client, static_cast<Side>(1 - client)}) {
      Direction& own = *state.directions[side];
      const Transfer& reverse = state.directions[1 - side]->transfer;
      if (!own.first) continue;
      own.transfer.finish(state.last_time, side == client, reverse);
      give(own, reverse, side == client);
    }
    for (Direction* each : state.directions) {
      each->transfer.clear(heap_);
      if (each->first) heap_.give_back(each->first, each->first->size());
      allocator().delete_object(each);
    }
    state = {};
  }

  int64_t waiting_since(const void* memory) const override {
    const State& state = *static_cast<const State*>(memory);
    return state.is_open ? state.opened_at : kForever;
  }
  int64_t stop_waiting(void* state, int64_t /*deadline*/) override { return end(state), kEmpty; }

 private:
  // For the stragglers of a connection that has closed, as in `conns`.
  static constexpr int64_t kLingering = 5 * kSecond;

  // The packet's headers follow it in the heap, and then the saved row.
  struct First {
    Packet packet;
    size_t row_size;
    Bytes row() const { return {packet.data + packet.caplen, row_size}; }
    size_t size() const { return sizeof(First) + packet.caplen + row_size; }
  };
  struct Direction {
    Transfer transfer;
    First* first;
  };
  struct State {
    Connection connection;
    bool is_open;
    int64_t opened_at;
    int64_t first_time;
    int64_t last_time;  // since the first
    int64_t deadline;
    Direction* directions[2];
  };

  std::pmr::polymorphic_allocator<> allocator() const { return &heap_; }
  Direction* direction(State& state, Side side) {
    if (!state.directions[side]) state.directions[side] = allocator().new_object<Direction>();
    return state.directions[side];
  }

  First* keep(Packet packet, const TimedSegment& segment) {
    packet.caplen = std::min<uint32_t>(through_ip(packet).size, packet.layers.transport + 20 + segment.option_bytes);
    packet.layers.trailer = 0;
    packet.annex_size = packet.reassembled = 0;
    output_.save_row(saved_);
    auto* first = new (heap_.take(sizeof(First) + packet.caplen + saved_.size())) First{packet, saved_.size()};
    auto* bytes = reinterpret_cast<uint8_t*>(first + 1);
    std::ranges::copy(saved_, std::copy_n(packet.data, packet.caplen, bytes));
    first->packet.data = bytes;
    return first;
  }

  void give(const Direction& direction, const Transfer& reverse, bool is_from_client) {
    const Transfer& transfer = direction.transfer;
    const Row row = output_.add_record(direction.first->row());
    if (output_.wants(kFirstPacket))
      output_.set(kFirstPacket, row, copy_packet(direction.first->packet, *output_.arena));
    output_.set(kIsFromClient, row, is_from_client);
    output_.set(kData, row, transfer.bytes());
    output_.set(kResent, row, transfer.resent());
    output_.set(kLost, row, transfer.lost());
    output_.set(kMissed, row, transfer.missed());
    output_.set(kZeroWindows, row, transfer.zero_windows());
    if (const auto times = transfer.round_trip(reverse)) {
      output_.set(kLeastRtt, row, times->least);
      output_.set(kMeanRtt, row, times->mean);
      output_.set(kMostRtt, row, times->most);
    }
    for (uint8_t cause = 0; cause < Transfer::kCauses; ++cause) {
      output_.set(kFirstCause + cause, row, transfer.time_for(static_cast<Transfer::Cause>(cause)));
    }
  }

  Heap& heap_;
  TrackerOutput& output_;
  std::pmr::string saved_;
};

const bool kTransfersRegistered = register_tracker({
    .name = "transfers",
    .key = "_flow",
    .gives = TrackerKind::Gives::Records,
    .outputs = TransfersTracker::outputs(),
    .make = [](const TrackerSetup& setup) { return std::make_unique<TransfersTracker>(setup); },
    .saves_rows = true,
    .lifetime = kShortMemory,
});

}  // namespace
}  // namespace tq
