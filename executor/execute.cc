// Drives the source's chunks through the graph, on one thread or many.
//
// With many, each reads, decodes, filters, computes columns and hashes keys for a chunk on its own. The operators that
// keep state are in stages, each of which gets the chunks in order. So every operator sees the rows that it would on
// one thread, and the results are the same.
#include "executor/execute.h"

#include <chrono>

#include "base/turnstile.h"
#include "executor/runtime/chunk_slot.h"

namespace tq {
namespace {

constexpr auto kPreviewInterval = std::chrono::milliseconds(950);

class Run final : private ChunkWork {
 public:
  Run(Runtime& runtime, Source& source)
      : runtime_(runtime),
        source_(source),
        network_(runtime),
        clock_(has_node(is_timed) ? runtime.graph.lateness : -1, runtime.report),
        needs_{.batch_size = runtime.options.batch_size,
               .headers = reads_headers(runtime.graph),
               .clocks = has_node([](const Node& node) { return is_timed(node) || traits_of(node).reads_clock; }),
               .ordinals =
                   network_.has_partitions() || has_node([](const Node& node) { return node.inputs.size() > 1; })} {}

  void run() {
    for (size_t i = 0; i < network_.slots(); ++i) slots_.emplace_back(source_.open_lane(), network_, needs_);
    stages_ = plan_stages(runtime_, network_, slots_[0].region());
    network_.set_staged(slots_.size() > 1);
    if (slots_.size() > 1) {
      Scheduler(*this, stages_.plans, network_.threads(), slots_.size(), network_.takes_turns()).run();
    } else {
      run_alone();
    }
    network_.end_previews();
    runtime_.report.has_input_ended = true;
    end_input();
    runtime_.memory.finish();
    network_.record_peaks();
    if (Profile* profile = runtime_.options.profile) (*profile)[runtime_.graph.source].time_span = clock_.span();
    clock_.finish();
  }

 private:
  bool has_node(bool (*test)(const Node&)) const {
    return std::ranges::any_of(runtime_.graph.nodes, [test](const auto& node) { return test(*node); });
  }

  void run_alone() {
    for (ChunkSlot& slot = slots_[0]; slot.read();) {
      slot.slice(clock_);
      slot.push();
      slot.release();
      if (slot.chunk().flush) flush(0);
      if (runtime_.open_results == 0) source_.stop();
    }
  }

  // Much of the work can come now. Threads share it, unless they might then need more memory than there is.
  void end_input() {
    constexpr size_t kRoomForEachThread = 32 << 20;
    const size_t threads = std::min(network_.threads(), stages_.work.size());
    const bool has_room = runtime_.budget.used() + threads * kRoomForEachThread < runtime_.budget.limit() / 4 * 3;
    is_ending_ = threads > 1 && has_room;
    network_.set_staged(is_ending_);
    if (!is_ending_) return slots_[0].region().advance(Stamp::end());
    Scheduler(*this, stages_.plans, threads, 1, false).run();
  }

  std::optional<Read> read(size_t index) override {
    ChunkSlot& slot = slots_[index];
    if (is_ending_) {
      slot.hold_end();
      return std::exchange(has_given_end_, true) ? std::nullopt : std::optional(Read());
    }
    if (!slot.read() || (needs_.clocks && !clock_turn_.enter(slot.chunk().sequence))) return {};
    slot.slice(clock_);
    if (needs_.clocks) clock_turn_.leave();
    return Read{slot.chunk().sequence, slot.parts(), slot.chunk().flush};
  }

  void prepare(size_t slot, size_t part) override { slots_[slot].prepare(part, stages_.share_packets); }

  void run(size_t stage, size_t slot) override {
    slots_[slot].feed(stages_.work[stage]);
    if (!is_ending_ && runtime_.open_results == 0) source_.stop();
  }

  void release(size_t slot) override { slots_[slot].release(); }

  void flush(size_t slot) override {
    const auto now = std::chrono::steady_clock::now();
    if (runtime_.options.preview && now - last_preview_ >= kPreviewInterval) {
      last_preview_ = now;
      network_.preview();
    }
    for (Sink* sink : runtime_.sinks) sink->flush();
    if (runtime_.options.on_pause) runtime_.options.on_pause(network_, slots_[slot].clock());
  }

  void abandon() override {
    source_.stop();
    clock_turn_.abandon();
  }

  Runtime& runtime_;
  Source& source_;
  Network network_;
  Clock clock_;
  const ChunkSlot::Needs needs_;
  std::deque<ChunkSlot> slots_;
  Stages stages_;
  Turnstile clock_turn_;
  bool is_ending_ = false;
  bool has_given_end_ = false;
  std::chrono::steady_clock::time_point last_preview_ = std::chrono::steady_clock::now();
};

}  // namespace

void execute(const Graph& graph, Source& source, std::span<Sink* const> sinks, const ExecuteOptions& options,
             Budget& budget, Report& report) {
  Runtime runtime{graph, options, budget, report, sinks};
  Run(runtime, source).run();
}

}  // namespace tq
