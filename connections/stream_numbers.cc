// `tcp.stream` and `udp.stream`. A count over all connections is not the work of one key, so it takes three steps: a
// tracker marks each connection's first packet, a running sum counts those, and a second tracker remembers the count.
#include "connections/connection.h"
#include "functions/lift.h"
#include "types/tracker.h"

namespace tq {
namespace {

// Its arguments are the packet, the number of its protocol and, for the second step, the count.
class StreamNumbers final : public Tracker {
 public:
  explicit StreamNumbers(const TrackerSetup& setup) : output_(setup.output) {}

  size_t state_size() const override { return sizeof(State); }

  int64_t add(void* memory, const TrackerInput& input) override {
    const Packet& packet = input.packet();
    if (packet.layers.proto != input.args[1].as<int64_t>()[input.row] || !transport_bytes(packet).has(0, 4))
      return kEmpty;
    State& state = *static_cast<State*>(memory);
    const Segment segment = segment_of(packet, {});
    const bool is_new = !std::exchange(state.is_open, true) || state.connection.is_ended_by(segment);
    if (is_new) {
      state.connection.open(segment, Speaker::Unknown);
      state.number = input.args.size() > 2 ? input.args[2].as<int64_t>()[input.row] : 0;
    }
    state.connection.note(segment);
    output_.set(0, input.row, int64_t{is_new});
    output_.set(1, input.row, state.number);
    return saturated_add(input.clock,
                         packet.layers.proto == kProtoTcp ? memory_of(state.connection, segment) : kLongMemory);
  }

  void end(void* /*state*/) override {}

 private:
  struct State {
    Connection connection;
    bool is_open;
    int64_t number;
  };

  TrackerOutput& output_;
};

const bool kStreamNumbersRegistered = register_tracker({
    .name = "_streams",
    .key = "_flow",
    .outputs = {{"_opens_stream", kInt, 1}, {"_stream_number", kInt}},
    .make = [](const TrackerSetup& setup) { return std::make_unique<StreamNumbers>(setup); },
    .lifetime = kShortMemory,
});

}  // namespace
}  // namespace tq
