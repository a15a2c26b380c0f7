// Drives the source's chunks through the graph, on one thread or many.
//
// Each thread takes whole chunks. It reads, decodes, filters, computes columns and hashes keys for a chunk on its own,
// and then takes its turn, in the order of the chunks, at each group of operators that keep state. So every operator
// sees the batches that it would on one thread, and the results are the same.
#include "executor/execute.h"

#include <chrono>
#include <thread>

#include "base/turnstile.h"
#include "executor/runtime/clock.h"
#include "executor/runtime/network.h"
#include "protocols/decode/digester.h"

namespace tq {
namespace {

// A thread prepares so many batches of its chunk before its turn. Any more are prepared during it.
constexpr size_t kMostPreparedBatches = 8;
constexpr std::array<uint64_t, kBatchCapacity> kNoOrdinals{};
constexpr auto kPreviewInterval = std::chrono::milliseconds(950);

uint64_t number_of(const Chunk& chunk, size_t i) {
  return chunk.list ? chunk.list->first_number + i : chunk.packets[i].number;
}

class Run {
 public:
  Run(Runtime& runtime, Source& source)
      : runtime_(runtime),
        source_(source),
        network_(runtime),
        clock_(has_late_packets_ ? runtime.graph.lateness : -1, runtime.report),
        decodes_(reads_headers(runtime.graph)) {
    for (const auto& node : runtime.graph.nodes) {
      needs_ordinals_ |= node->inputs.size() > 1;
    }
  }

  void run() {
    std::deque<Worker> workers(network_.threads());
    for (Worker& worker : workers) {
      worker.lane = source_.open_lane();
      worker.lane->allow_lists();
      worker.regions.push_back(network_.make_source_region());
    }
    Region& region = *workers[0].regions[0];
    groups_ = network_.independent_leaves(region);
    turnstiles_.resize(groups_.size());
    is_parallel_ = workers.size() > 1;
    on_threads(workers.size(), [&](size_t i) { work(workers[i]); });
    network_.end_previews();
    runtime_.report.has_input_ended = true;
    end_input(region);
    runtime_.memory.finish();
    network_.record_peaks();
    if (Profile* profile = runtime_.options.profile) (*profile)[runtime_.graph.source].time_span = clock_.span();
    clock_.finish();
  }

 private:
  // A batch of a chunk, or just a move of the clock.
  struct Slice {
    size_t begin = 0;
    size_t end = 0;
    Stamp after;  // nothing earlier follows it
    bool starts_epoch = false;
    bool is_in_order = false;
  };

  // What a batch of the source points to.
  struct BatchParts {
    Digest digest;
    std::array<Column, 2> columns;
  };

  struct Worker {
    std::unique_ptr<Lane> lane;
    std::vector<std::unique_ptr<Region>> regions;
    Digester digester;
    Digest digest;
    std::array<BatchParts, kMostPreparedBatches> parts;
    std::vector<Slice> slices;
    std::vector<int64_t> clocks;
    std::vector<uint64_t> ordinals;
  };

  // Calls `task(i)` on each of `count` threads, and throws the first failure once all have ended.
  void on_threads(size_t count, const std::function<void(size_t)>& task) {
    const auto guarded = [&](size_t i) {
      try {
        task(i);
      } catch (...) {
        abandon(std::current_exception());
      }
    };
    {
      std::vector<std::jthread> threads;
      for (size_t i = 1; i < count; ++i) threads.emplace_back(guarded, i);
      guarded(0);
    }
    if (failure_) std::rethrow_exception(failure_);
  }

  void abandon(std::exception_ptr failure) {
    const std::lock_guard lock(mutex_);
    if (!failure_) failure_ = std::move(failure);
    source_.stop();
    clock_turn_.abandon();
    for (Turnstile& turnstile : turnstiles_) turnstile.abandon();
  }

  void work(Worker& worker) {
    while (const std::optional<Chunk> chunk = worker.lane->next()) {
      if (!process(worker, *chunk)) return;
      if (runtime_.open_results == 0) source_.stop();
    }
  }

  // Much of the work can come now. Groups share it, unless they might then need more memory than there is.
  void end_input(Region& region) {
    constexpr size_t kRoomForEachThread = 32 << 20;
    const size_t threads = std::min(network_.threads(), groups_.size());
    const bool has_room = runtime_.budget.used() + threads * kRoomForEachThread < runtime_.budget.limit() / 4 * 3;
    if (!is_parallel_ || !has_room || network_.has_partitions()) return region.advance(Stamp::end());
    std::atomic<size_t> next = 0;
    on_threads(threads, [&](size_t) {
      for (size_t g = next++; g < groups_.size(); g = next++) {
        for (const size_t leaf : groups_[g]) region.advance(leaf, Stamp::end());
      }
    });
  }

  void slice(Worker& worker, const Chunk& chunk) {
    const std::span<const Packet> packets = chunk.packets;
    worker.slices.clear();
    if (worker.clocks.size() < packets.size()) {
      worker.clocks.resize(packets.size());
      if (needs_ordinals_) worker.ordinals.resize(packets.size());
    }
    // Even batches keep a chunk's last one from being tiny.
    const size_t batches = (packets.size() + runtime_.options.batch_size - 1) / runtime_.options.batch_size;
    const size_t even_size = batches ? (packets.size() + batches - 1) / batches : 0;
    const size_t batch_size = std::min(round_up(even_size, 32), runtime_.options.batch_size);
    for (size_t begin = 0; begin < packets.size();) {
      size_t count = std::min(batch_size, packets.size() - begin);
      Slice& slice = worker.slices.emplace_back(Slice{.begin = begin, .after = {0, 0, 0}});
      if (is_timed_) {
        const uint64_t epoch = clock_.epoch();
        slice.is_in_order = clock_.pass_if_in_order(worker.digest.FrameList::part(begin, count));
        if (!slice.is_in_order)
          count = clock_.read(worker.digest.part(begin, count), &packets[begin], &worker.clocks[begin]);
        slice.after = {clock_.epoch(), clock_.now()};
        slice.starts_epoch = clock_.epoch() != epoch;
      }
      slice.end = begin += count;
      if (needs_ordinals_) slice.after.ordinal = count ? number_of(chunk, begin - 1) + 1 : number_of(chunk, begin);
    }
    if (is_timed_ && chunk.idle_clock > clock_.now()) {
      clock_.move_to(chunk.idle_clock);
      worker.slices.push_back({.after = {clock_.epoch(), clock_.now()}});
    }
  }

  Batch batch_of(Worker& worker, const Chunk& chunk, const Slice& slice, BatchParts& parts) const {
    const std::span<Packet> packets = chunk.packets.subspan(slice.begin, slice.end - slice.begin);
    for (size_t i = slice.begin; needs_ordinals_ && i < slice.end; ++i) worker.ordinals[i] = number_of(chunk, i);
    parts.digest = worker.digest.part(slice.begin, packets.size());
    parts.columns = {
        {{type_of(Kind::Packet), packets.data(), kNoNulls, &parts.digest}, {type_of(Kind::Time), parts.digest.times}}};
    return {parts.columns,
            first_rows(packets.size()),
            {},
            slice.after.epoch,
            slice.is_in_order ? parts.digest.times : worker.clocks.data() + slice.begin,
            needs_ordinals_ ? worker.ordinals.data() + slice.begin : kNoOrdinals.data()};
  }

  // Returns false if another thread has failed.
  bool process(Worker& worker, const Chunk& chunk) {
    worker.digest = worker.digester.digest(chunk.packets, chunk.list, decodes_);
    const bool takes_clock_turn = is_parallel_ && is_timed_;
    if (takes_clock_turn && !clock_turn_.enter(chunk.sequence)) return false;
    slice(worker, chunk);
    if (takes_clock_turn) clock_turn_.leave();
    if (is_parallel_ && worker.slices.size() <= kMostPreparedBatches && !chunk.flush)
      return process_ahead(worker, chunk);

    for (size_t g = 0; is_parallel_ && g < groups_.size(); ++g) {
      if (!turnstiles_[g].enter(chunk.sequence)) return false;
    }
    Region& region = *worker.regions[0];
    for (const Slice& slice : worker.slices) {
      if (slice.starts_epoch) region.advance({slice.after.epoch});
      if (slice.begin < slice.end) region.push(batch_of(worker, chunk, slice, worker.parts[0]));
      region.advance(slice.after);
    }
    if (chunk.flush) flush();
    for (size_t g = 0; is_parallel_ && g < groups_.size(); ++g) turnstiles_[g].leave();
    return true;
  }

  bool process_ahead(Worker& worker, const Chunk& chunk) {
    for (size_t i = 0; i < worker.slices.size(); ++i) {
      if (i == worker.regions.size()) worker.regions.push_back(network_.make_source_region());
      worker.regions[i]->prepare(batch_of(worker, chunk, worker.slices[i], worker.parts[i]));
    }
    for (size_t g = 0; g < groups_.size(); ++g) {
      if (!turnstiles_[g].enter(chunk.sequence)) return false;
      for (size_t i = 0; i < worker.slices.size(); ++i) {
        const Slice& slice = worker.slices[i];
        Region& region = *worker.regions[i];
        for (const size_t leaf : slice.starts_epoch ? std::span(groups_[g]) : std::span<size_t>())
          region.advance(leaf, {slice.after.epoch});
        for (const size_t leaf : groups_[g]) region.deliver(leaf);
        for (const size_t leaf : groups_[g]) region.advance(leaf, slice.after);
      }
      turnstiles_[g].leave();
    }
    return true;
  }

  void flush() {
    const auto now = std::chrono::steady_clock::now();
    if (runtime_.options.preview && now - last_preview_ >= kPreviewInterval) {
      last_preview_ = now;
      network_.preview();
    }
    for (Sink* sink : runtime_.sinks) sink->flush();
  }

  Runtime& runtime_;
  Source& source_;
  Network network_;
  const bool has_late_packets_ =
      std::ranges::any_of(runtime_.graph.nodes, [](const auto& node) { return is_timed(*node); });
  const bool is_timed_ = has_late_packets_ || std::ranges::any_of(runtime_.graph.nodes, [](const auto& node) {
                           return traits_of(*node).reads_clock;
                         });
  Clock clock_;
  const bool decodes_;
  bool needs_ordinals_ = network_.has_partitions();
  bool is_parallel_ = false;
  std::vector<std::vector<size_t>> groups_;
  std::deque<Turnstile> turnstiles_;
  Turnstile clock_turn_;
  std::mutex mutex_;
  std::exception_ptr failure_;
  std::chrono::steady_clock::time_point last_preview_ = std::chrono::steady_clock::now();
};

}  // namespace

void execute(const Graph& graph, Source& source, std::span<Sink* const> sinks, const ExecuteOptions& options,
             Budget& budget, Report& report) {
  Runtime runtime{graph, options, budget, report, sinks};
  Run(runtime, source).run();
}

}  // namespace tq
