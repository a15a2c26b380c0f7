// `dedup`: drops a packet whose key has been seen a moment before.
#include "functions/lift.h"
#include "types/tracker.h"

namespace tq {
namespace {

constexpr int64_t kTypicalDelay = 10'000'000;

// Its second argument is how long after a packet its copies can come.
class CopyDropper final : public Tracker {
 public:
  explicit CopyDropper(const TrackerSetup& setup) : output_(setup.output) {}

  size_t state_size() const override { return sizeof(State); }

  int64_t add(void* memory, const TrackerInput& input) override {
    State& state = *static_cast<State*>(memory);
    if (std::exchange(state.is_seen, true)) return state.forget_at;
    output_.set(0, input.row, input.packet());
    return state.forget_at = saturated_add(input.clock, input.args[1].as<int64_t>()[input.row]);
  }
  void end(void* /*state*/) override {}

  // Nothing after a restart of the clock is a copy of what came before it.
  int64_t waiting_since(const void* /*state*/) const override { return kLongAgo; }
  int64_t stop_waiting(void* /*state*/, int64_t /*deadline*/) override { return kEmpty; }

 private:
  struct State {
    int64_t forget_at;
    bool is_seen;
  };

  TrackerOutput& output_;
};

const bool kDedupRegistered = register_tracker({
    .name = "_dedup",
    .key = "_copy_key",
    .gives = TrackerKind::Gives::Packets,
    .outputs = {{"packet", kPacket}},
    .make = [](const TrackerSetup& setup) { return std::make_unique<CopyDropper>(setup); },
    .starts_anew = true,
    .is_timed = true,
    .entry = "packet's copies",
    .lifetime = kTypicalDelay,
});

}  // namespace
}  // namespace tq
