// Fixed and stepped windows of time. It buffers no records: it gives each the id of its window, and says when that
// closes. A record of overlapping windows is repeated for each.
//
// Within the windows of sessions there can be very many. Its groups are then the outer windows, by which it spills.
#include <fmt/core.h>

#include "base/cpu.h"
#include "executor/operators/window/grid.h"
#include "executor/runtime/holds.h"
#include "executor/runtime/keyed_operator.h"
#include "executor/state/timers.h"
#include "plan/selection.h"
#include "types/text.h"

namespace tq {
namespace {

constexpr int64_t kMostFilledWindows = 1'000'000;
// Enough for the most stepped windows that may hold one record.
constexpr unsigned kIdBitsOfARecord = 17;

void fill_cells(int64_t* cells, size_t begin, size_t end, int64_t value) {
  // A vector that spans two cache lines takes twice as long to store.
  for (; begin < end && reinterpret_cast<uintptr_t>(cells + begin) % 32; ++begin) cells[begin] = value;
  with_best_vectors([=] {
#pragma omp simd
    for (size_t row = begin; row < end; ++row) cells[row] = value;
  });
}

class TimeWindowOperator final : public KeyedOperator {
 public:
  TimeWindowOperator(const Node& node, const Demand& demand, Runtime& runtime, Partition partition = {})
      : KeyedOperator(node, demand, runtime),
        partition_(partition),
        spec_(*node.as<TimeWindowSpec>()),
        grid_(spec_, runtime.graph.zone),
        outer_(node.input().window),
        outer_column_(outer_ ? reads_[0].add(outer_) : 0),
        ts_column_(reads_[0].add(node.input().ts)),
        holds_(node.input().holds) {
    emits_.insert(emits_.end(), {node.outputs[kWindowId], node.outputs[kWindowTs]});
    if (spec_.step != spec_.size) emitter_.emplace(output_, emits_);
    ids_.set_never_null(true);
    starts_.set_never_null(true);
    // Windows that a hold or the end of input releases together close in an order that partitions could not keep.
    const bool can_divide = node.input().holds.empty() && spec_.wait != kForever;
    if (runtime.may_spill() && !can_divide) reads_[0].keys.reset();
    create_groups(0);
  }

  void push(const Batch& batch) override { reads_[0].keys ? KeyedOperator::push(batch) : process(batch, {}); }
  Maker replacement_maker() const override { return maker_of<TimeWindowOperator>(); }

 private:
  struct Window {
    int64_t id;  // 0 once it has closed
    int64_t start;
  };

  void process(const Batch& batch, Rows /*fresh*/) override {
    if (emitter_) {
      emitter_->repeat_from(batch, carried_);
    } else {
      columns_.assign(batch.columns.begin(), batch.columns.begin() + static_cast<ptrdiff_t>(carried_));
      columns_.insert(columns_.end(), {ids_.view(), starts_.view()});
      runs_.starts.clear();
      annotator_.begin(batch, columns_, &runs_);
    }
    in_stream_order(
        batch, [&](Rows rows) { add_rows(batch, rows); }, [&](const Mark& mark) { handle_mark(mark); });
    flush();
  }

  void pass_time(Stamp stamp) override {
    if (stamp.epoch == now_.epoch) {
      close_due(reached(stamp.clock), 0);
    } else {
      // What was held closes no earlier than now.
      floor_ = std::max(floor_, output_.last());
      close_due(kForever, 0);
      filled_to_ = kForever;
      fill_end_ = kLongAgo;
      held_since_ = kForever;
      holds_.enter_epoch(stamp.epoch);
      floor_ = {stamp.epoch};
    }
    flush();
  }

  // Whether an empty window gives a row is known only once a later one has a record.
  Stamp output_watermark() const override {
    return filled_to_ == kForever ? now_ : std::min(now_, stamp_for(deadline_of(filled_to_)));
  }

  void evict(std::span<const Entry> groups) override {
    floor_ = std::max(floor_, now_);
    for (const Entry outer : groups) close_inner(load<int64_t>(outer), {}, 0);
    flush();
  }

  // A new id, above those before. One record may open many windows.
  int64_t first_id_for(Sequence cause) { return number_for(cause) << kIdBitsOfARecord; }

  Window& window(Entry entry) { return *reinterpret_cast<Window*>(entry + windows_.offset()); }
  // The clock as far as the input's times are concerned.
  int64_t reached(int64_t clock) const { return spec_.wait == kForever ? kLongAgo : holds_.reached(clock); }
  int64_t deadline_of(int64_t start) const {
    return std::min(kForever - 1, saturated_add(grid_.end_of(start), spec_.wait == kForever ? 0 : spec_.wait));
  }
  Stamp stamp_for(int64_t deadline) const {
    return std::max({floor_, Stamp{now_.epoch, deadline, 0}, spec_.wait == kForever ? now_ : Stamp()});
  }
  // Of an open window, or of an empty one that is known to need a row.
  int64_t next_deadline() const {
    return std::min(timers_.next_deadline(), fill_end_ > filled_to_ ? deadline_of(filled_to_) : kForever);
  }
  void flush() { emitter_ ? emitter_->flush() : annotator_.end(); }

  void add_rows(const Batch& batch, Rows rows) {
    const int64_t* times = batch.columns[ts_column_].as<int64_t>();
    const int64_t* outers = batch.columns[outer_column_].as<int64_t>();
    const int64_t* clocks = batch.clocks;
    int64_t* ids = ids_.as<int64_t>();
    int64_t* starts = starts_.as<int64_t>();
    for (size_t k = 0; k < rows.size();) {
      const Row first = rows[k];
      const int64_t outer = outer_ ? outers[first] : 0;
      if (reached(clocks[first]) >= next_deadline()) close_due(reached(clocks[first]), first);
      if (times[first] < from_ || times[first] >= to_ || outer != current_outer_) find_windows(batch, first, outer);
      if (!emitter_) runs_.starts.push_back(first);
      // The rows that follow mostly belong to the same windows.
      const int64_t from = from_;
      const int64_t to = to_;
      const int64_t due = reached(kForever) < next_deadline() ? kForever : next_deadline();
      const auto continues = [&](Row row) {
        return (times[row] >= from) & (times[row] < to) & (clocks[row] < due) & (!outer_ || outers[row] == outer);
      };
      if (emitter_) {
        do repeat(rows[k]);
        while (++k < rows.size() && continues(rows[k]));
      } else if (times == clocks && !outer_) {
        // The times are in order, so the run's end can be searched for.
        k += 1 + count_leading(rows.subspan(k + 1), [=, end = std::min(to, due)](Row row) { return times[row] < end; });
        fill_cells(ids, first, rows[k - 1] + 1, current_[0].id);
        if (is_wanted(node_.outputs[kWindowTs])) fill_cells(starts, first, rows[k - 1] + 1, current_[0].start);
      } else {
        const Window only = current_[0];
        do {
          ids[rows[k]] = only.id;
          starts[rows[k]] = only.start;
        } while (++k < rows.size() && continues(rows[k]));
      }
      floor_ = std::max(floor_, batch.stamp(rows[k - 1]));
    }
  }

  void repeat(Row row) {
    for (const Window& each : repeated_) {
      const Row added = emitter_->repeat(row);
      emitter_->frame().columns[carried_ + kWindowId].set(added, each.id);
      emitter_->frame().columns[carried_ + kWindowTs].set(added, each.start);
    }
  }

  // Sets `current_` to the row's windows, oldest first, and [from_, to_) to the times that have the same ones.
  void find_windows(const Batch& batch, Row row, int64_t outer) {
    const int64_t time = batch.columns[ts_column_].as<int64_t>()[row];
    const int64_t clock = reached(batch.clocks[row]);
    int64_t start = from_ = grid_.start_at(time);
    to_ = grid_.start_after(start);
    current_outer_ = outer;
    current_.clear();
    for (int64_t previous = kForever; start < previous; previous = std::exchange(start, grid_.start_before(start))) {
      const int64_t end = grid_.end_of(start);
      if (end <= time && (emitter_ || !current_.empty())) {
        from_ = std::max(from_, end);
        break;
      }
      to_ = std::min(to_, end);
      current_.push_back({0, start});
    }
    std::ranges::reverse(current_);
    int64_t new_id = first_id_for(batch.sequence(row));
    for (Window& each : current_) each.id = open(outer, {new_id++, each.start}, clock);
    if (emitter_) {
      repeated_.clear();
      std::ranges::copy_if(current_, std::back_inserter(repeated_), [&](const Window& each) {
        return static_cast<uint64_t>(each.start / spec_.step) % partition_.count == partition_.index;
      });
    }
    // The gap before these windows is now known to be one, as far as their deadlines have passed.
    if (spec_.fill && !current_.empty()) fill_up_to(current_[0].start, clock, row);
  }

  // Returns the id of the window that has this one's start, opening this one if there is none.
  int64_t open(int64_t outer, const Window& fresh, int64_t clock) {
    const int64_t start = fresh.start;
    const std::array key = {static_cast<uint64_t>(outer_ ? outer : start), static_cast<uint64_t>(start)};
    Entry entry = windows_.table().find(key.data());
    if (entry) return window(entry).id;
    entry = windows_.add(key.data());
    window(entry) = fresh;
    // A late record's window has closed once. It opens again, until the clock next moves.
    timers_.set({std::max(deadline_of(start), std::min(kForever - 1, saturated_add(clock, 1))), fresh.id, entry});
    return fresh.id;
  }

  // Closes the empty windows before `start` whose deadlines `clock` has reached.
  void fill_up_to(int64_t start, int64_t clock, size_t before) {
    if (filled_to_ >= start) return;
    if ((static_cast<Int128>(start) - filled_to_) / spec_.step > kMostFilledWindows) {
      if (!std::exchange(has_warned_, true)) {
        runtime_.report.warn(fmt::format("{}: `fill` skipped a gap of over a million windows, before {}", node_.label,
                                         to_text(Value::of(type_of(Kind::Time), start))));
      }
      filled_to_ = start;
    }
    for (; filled_to_ < start && deadline_of(filled_to_) <= clock; filled_to_ = grid_.start_after(filled_to_)) {
      send_close({first_id_for({}), filled_to_}, stamp_for(deadline_of(filled_to_)), {}, before);
    }
    fill_end_ = start;
    send_hold(before);
  }

  // The input's holds go on ahead of the empty windows that are not yet known, so those need a hold of their own.
  void send_hold(size_t before) {
    const int64_t since = filled_to_ == kForever ? kForever : deadline_of(filled_to_);
    if (std::exchange(held_since_, since) == since) return;
    const Mark mark{.kind = Mark::Kind::Hold, .tag = node_.outputs[kHold], .value = since, .stamp = floor_};
    if (output_.wants(mark)) emitter_ ? emitter_->add_mark(mark) : annotator_.add_mark(mark, before);
  }

  void close_due(int64_t clock, size_t before) {
    while (timers_.next_deadline() <= clock && timers_.next_deadline() != kForever) {
      const std::span<Timers::Timer> due = timers_.take_next();
      // Late windows that close together go by time, so that their order does not depend on what a filter has left.
      if (!outer_) std::ranges::sort(due, {}, [this](const Timers::Timer& each) { return window(each.entry).start; });
      for (const auto& [deadline, id, entry] : due) {
        if (window(entry).id != id) continue;
        const int64_t start = window(entry).start;
        if (spec_.fill && (filled_to_ == kForever || start >= filled_to_)) {
          fill_up_to(start, kForever, before);
          filled_to_ = grid_.start_after(start);
        }
        close(entry, stamp_for(deadline), {0, static_cast<uint64_t>(id)}, before);
        if (spec_.fill) send_hold(before);
      }
    }
    if (spec_.fill && fill_end_ > filled_to_) fill_up_to(fill_end_, clock, before);
  }

  void close(Entry entry, Stamp stamp, Sequence sequence, size_t before) {
    const Window closing = window(entry);
    send_close(closing, stamp, sequence, before);
    window(entry).id = 0;
    windows_.erase(entry);
    if (!current_.empty() && closing.start >= current_[0].start) to_ = kLongAgo;
  }

  void send_close(const Window& closing, Stamp stamp, Sequence sequence, size_t before) {
    const Mark mark{Mark::Kind::Close, 0,       node_.outputs[kWindowId], closing.id, closing.start,
                    floor_ = stamp,    sequence};
    emitter_ ? emitter_->add_mark(mark) : annotator_.add_mark(mark, before);
  }

  void close_inner(int64_t outer, Sequence sequence, size_t before) {
    inner_.clear();
    windows_.for_each_in(outer, [&](Entry entry) { inner_.emplace_back(window(entry).start, entry); });
    std::ranges::sort(inner_);
    for (const auto& [start, entry] : inner_) close(entry, floor_, sequence, before);
    groups_->for_each_in(outer, [&](Entry entry) { groups_->erase(entry); });
    // Timers of closed windows would pile up where windows are long and sessions short.
    if (timers_.size() > 4 * windows_.size() + 4096)
      timers_.prune([&](const Timers::Timer& timer) { return window(timer.entry).id != timer.id; });
  }

  void handle_mark(const Mark& mark) {
    close_due(reached(mark.stamp.clock), mark.before);
    floor_ = std::max(floor_, mark.stamp);
    if (holds_.note(mark)) close_due(reached(mark.stamp.clock), mark.before);
    if (outer_ && mark.closes(outer_)) close_inner(mark.value, {mark.sequence.cause}, mark.before);
    emitter_ ? emitter_->forward(mark) : annotator_.forward(mark);
  }

  const Partition partition_;
  const TimeWindowSpec spec_;
  const WindowGrid grid_;
  const Expr outer_;
  const size_t outer_column_;
  const size_t ts_column_;
  Holds holds_;
  Groups windows_{plain_words_layout(outer_ ? 2 : 1), {sizeof(Window), outer_ != nullptr}, heap_};
  Timers timers_{heap_};
  Stamp floor_;  // of the last row or mark

  std::pmr::vector<std::pair<int64_t, Entry>> inner_{&heap_};
  std::vector<Window> current_;
  std::vector<Window> repeated_;  // those of them that are the partition's
  int64_t current_outer_ = 0;
  int64_t from_ = kForever;
  int64_t to_ = kLongAgo;

  int64_t filled_to_ = kForever;  // the start of the window after the last that closed
  int64_t fill_end_ = kLongAgo;
  int64_t held_since_ = kForever;
  bool has_warned_ = false;

  std::optional<Emitter> emitter_;
  Annotator annotator_{output_};
  std::vector<Column> columns_;
  ColumnBuffer ids_{type_of(Kind::Int)};
  ColumnBuffer starts_{type_of(Kind::Time)};
  WindowRuns runs_{ids_.cell(0)};
};

}  // namespace

std::unique_ptr<KeyedOperator> make_time_window(const Node& node, const Demand& demand, Runtime& runtime,
                                                Partition partition) {
  return std::make_unique<TimeWindowOperator>(node, demand, runtime, partition);
}

}  // namespace tq
