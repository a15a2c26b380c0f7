// `join`: decides when each row of the first input is matched, and which records of the second it can meet.
//
// The second input goes into an index as it comes. The first is queued with its stamps moved on by a fixed shift, and
// a row is matched once the second input has passed that stamp. So the output keeps the first input's order and its
// gaps in time, and does not depend on how the two were batched.
#include "executor/operators/join/matcher.h"
#include "executor/spill/spill_queue.h"

namespace tq {
namespace {

class JoinOperator final : public Operator {
 public:
  JoinOperator(const Node& node, const Demand& demand, Runtime& runtime)
      : Operator(node, demand, runtime),
        spec_(*node.as<JoinSpec>()),
        shift_(waits_for_end(spec_) ? 0 : spec_.shift),
        file_(runtime.options.temp_dir, runtime.report),
        first_horizon_(node.inputs[0].holds),
        second_horizon_(node.inputs[1].holds) {
    const ExprSet in_condition = columns_of(node.condition);
    Exprs second;
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (!is_wanted(node.outputs[i]) && !in_condition.contains(node.outputs[i])) continue;
      second.push_back(node.outputs[i]);
      reads_[1].columns.push_back(node.inputs[1].args[i]);
    }
    for (const Expr column : in_condition) {
      if (!std::ranges::count(second, column)) reads_[0].add(column);
    }
    emits_ = reads_[0].columns;
    index_.emplace(node, reads_[1], second.size(), heap_);
    matcher_.emplace(node, emits_, second, index_->row_layout(), output_, runtime.report);
    emits_.insert(emits_.end(), second.begin(), second.end());
    keys_.emplace(node, 0, reads_[0]);
    if (node.inputs[0].ts) ts_column_ = reads_[0].add(node.inputs[0].ts);
    queue_.emplace(types_of(reads_[0].columns), heap_, runtime.may_spill() ? &file_ : nullptr,
                   [this] { return runtime_.queues_spill(); });
  }

  Receiver& input(size_t port) override { return port ? static_cast<Receiver&>(second_) : first_; }

 private:
  struct FirstInput final : Receiver {
    explicit FirstInput(JoinOperator& join) : join(join) {}
    void push(const Batch& batch) override { join.push_first(batch); }
    void advance(Stamp stamp) override {
      join.queue_->advance(join.shifted(stamp));
      join.drain();
    }
    JoinOperator& join;
  };

  struct SecondInput final : Receiver {
    explicit SecondInput(JoinOperator& join) : join(join) {}
    void push(const Batch& batch) override { join.push_second(batch); }
    void advance(Stamp stamp) override {
      if (stamp.clock != kLongAgo) stamp.clock = saturated_add(stamp.clock, join.spec_.second_shift);
      join.second_watermark_ = stamp;
      if (stamp.is_end()) join.index_->complete();
      join.drain();
    }
    JoinOperator& join;
  };

  // A change in the second input's holds.
  struct Hold {
    Stamp stamp;
    int64_t since;
    uint64_t arrived;
  };

  Stamp shifted(Stamp stamp) const {
    if (stamp.clock != kLongAgo) stamp.clock = saturated_add(stamp.clock, shift_);
    return stamp;
  }

  void push_second(const Batch& batch) {
    if (queue_->watermark().is_end() && !queue_->front()) return;
    in_stream_order(
        batch, [&](Rows rows) { index_->add(batch, rows); },
        [&](const Mark& mark) {
          if (!waits_for_end(spec_) && second_horizon_.note(mark)) {
            holds_.push_back({mark.stamp, second_horizon_.value(), index_->arrived()});
          }
        });
  }

  void push_first(const Batch& input) {
    if (waits_for_end(spec_) && second_watermark_.is_end()) {
      std::ranges::fill(visible_, index_->arrived());
      return match(input);
    }
    Batch batch = input;
    if (shift_) {
      for (const Row row : input.rows) clocks_[row] = saturated_add(input.clocks[row], shift_);
      marks_.assign(input.marks.begin(), input.marks.end());
      for (Mark& mark : marks_) mark.stamp = shifted(mark.stamp);
      batch.clocks = clocks_.data();
      batch.marks = marks_;
    }
    queue_->push(batch);
  }

  // Whether all that an event at `stamp` can meet has arrived. If a hold delayed it, `released_` is when that lifted.
  bool is_ready(Stamp stamp) {
    if (waits_for_end(spec_)) return second_watermark_.is_end();
    if (second_watermark_ < stamp) return false;
    for (; next_hold_ < holds_.size(); ++next_hold_) {
      const Hold& hold = holds_[next_hold_];
      const bool is_blocked = held_since_ < stamp.clock && hold.stamp.epoch == stamp.epoch;
      if (hold.stamp >= stamp && !is_blocked) return true;
      if (hold.stamp >= stamp) released_ = hold;
      held_since_ = hold.since;
    }
    if (held_since_ >= stamp.clock) return true;
    if (second_watermark_.epoch == stamp.epoch) return false;
    released_.arrived = index_->arrived();
    return true;
  }

  // The second input's holds are passed on once every row that they release is out.
  void pass_holds(Stamp stamp, size_t before) {
    for (; next_hold_ > 0 && holds_[0].stamp < stamp; --next_hold_, holds_.pop_front()) {
      const Stamp at = std::max({holds_[0].stamp, last_matched_, Stamp{stamp.epoch}});
      if (!at.is_end())
        own_marks_.push_back({Mark::Kind::Hold, static_cast<uint32_t>(before), node_.hold, holds_[0].since, 0, at});
    }
  }

  // Matches the events at the front of the frame that are ready. Returns the stamp of the first that is not.
  std::optional<Stamp> match_ready(Frame& frame) {
    const size_t first_row = queue_->next_row;
    const size_t first_mark = queue_->next_mark;
    std::optional<Stamp> waiting;
    while (queue_->has_event(frame)) {
      Mark* mark = queue_->mark_ahead(frame);
      const size_t row = queue_->next_row;
      const Stamp stamp = mark ? mark->stamp : frame.stamp(row);
      if (!is_ready(stamp)) {
        waiting = stamp;
        break;
      }
      pass_holds(stamp, row);
      last_matched_ = std::max(stamp, released_.stamp);
      if (mark) {
        first_horizon_.note(*mark);
        mark->stamp = last_matched_;
        ++queue_->next_mark;
        continue;
      }
      visible_[row] = std::max(index_->arrived_before(stamp), released_.arrived);
      floors_[row] = earliest_time(stamp);
      frame.clocks[row] = last_matched_.clock;
      frame.ordinals[row] = last_matched_.ordinal;
      ++queue_->next_row;
    }
    Batch batch = frame.view();
    batch.rows = batch.rows.subspan(first_row, queue_->next_row - first_row);
    batch.marks = batch.marks.subspan(first_mark, queue_->next_mark - first_mark);
    batch.sequences = nullptr;
    if (!batch.empty()) match(batch);
    return waiting;
  }

  // The earliest time of the second input that rows from `stamp` on can meet, unless they are late.
  int64_t earliest_time(Stamp stamp) const {
    if (spec_.range == JoinRange::LastTime) return saturated_subtract(stamp.clock, spec_.size - 1);
    if (spec_.lag == kForever || waits_for_end(spec_)) return kLongAgo;
    const int64_t clock = std::min(saturated_subtract(stamp.clock, shift_), first_horizon_.value());
    return saturated_subtract(saturated_subtract(clock, spec_.lag), spec_.range == JoinRange::Within ? spec_.size : 0);
  }

  Candidates candidates_of(const Batch& batch, Row row, JoinIndex::Records records) {
    using Record = JoinIndex::Record;
    const uint64_t epoch = waits_for_end(spec_) || spec_.range == JoinRange::LastRows ? 0 : batch.epoch;
    const int64_t time = ts_column_ ? batch.columns[*ts_column_].as<int64_t>()[row] : batch.clocks[row];
    const auto keep_from = [&](auto bound, auto key) {
      records = {std::ranges::lower_bound(records, bound, {}, key), records.end()};
    };
    const auto keep_below = [&](auto bound, auto key) {
      records = {records.begin(), std::ranges::lower_bound(records, bound, {}, key)};
    };
    if (spec_.range == JoinRange::LastRows) {
      keep_from(visible_[row] - std::min<uint64_t>(visible_[row], spec_.size), &Record::number);
      keep_below(visible_[row], &Record::number);
    } else if (spec_.range == JoinRange::LastTime) {
      keep_from(std::pair(epoch, floors_[row]), &Record::moment);
      keep_below(visible_[row], &Record::number);
    } else if (spec_.range == JoinRange::Next || spec_.range == JoinRange::Within) {
      const int64_t from = spec_.range == JoinRange::Next ? time : saturated_subtract(time, spec_.size);
      keep_from(std::pair(epoch, waits_for_end(spec_) ? from : std::max(from, floors_[row])), &Record::moment);
      keep_below(std::pair(epoch, saturated_add(saturated_add(time, spec_.size), 1)), &Record::moment);
    }
    const bool keeps_all = !spec_.one && (spec_.kind == JoinKind::Inner || spec_.kind == JoinKind::Left);
    const auto put_in_order = [&](auto key) {
      if (std::ranges::is_sorted(records, {}, key)) return;
      const std::span<Record> copy(arena_.array<Record>(records.size()), records.size());
      std::ranges::partial_sort_copy(records, copy, {}, key, key);
      records = copy;
    };
    if (keeps_all && ts_column_) put_in_order(&Record::number);
    if (spec_.one && spec_.range == JoinRange::LastRows && !records.empty() &&
        records[0].number < index_->in_order_from()) {
      put_in_order([](const Record& record) { return std::pair(record.time, record.number); });
    }
    Candidates candidates(records, visible_[row]);
    if (spec_.one && spec_.range != JoinRange::Table) candidates.start_nearest({epoch, time});
    return candidates;
  }

  void match(const Batch& batch) {
    arena_.clear();
    index_->find(*keys_, batch, found_.data(), arena_);
    for (const Row row : batch.rows)
      candidates_[row] = found_[row].empty() ? Candidates() : candidates_of(batch, row, found_[row]);
    matcher_->match(batch, candidates_.data(), own_marks_);
    own_marks_.clear();
  }

  void advance_to(Stamp stamp) {
    if (!waits_for_end(spec_)) {
      is_ready(stamp);
      pass_holds(stamp, 0);
      if (!own_marks_.empty()) match({.epoch = own_marks_[0].stamp.epoch});
    }
    output_.advance(stamp);
  }

  void drain() {
    std::optional<Stamp> next;
    for (Frame* frame = nullptr; !next && (frame = queue_->front());) {
      next = match_ready(*frame);
      if (next) break;
      const bool ends_epoch = frame->epoch != queue_->watermark().epoch;
      if (ends_epoch && (waits_for_end(spec_) ? !second_watermark_.is_end() : second_watermark_ < frame->watermark)) {
        next = frame->watermark;
        break;
      }
      if (ends_epoch) advance_to(frame->watermark);
      queue_->pop_frame();
    }
    const Stamp frontier = next.value_or(queue_->watermark());
    advance_to(waits_for_end(spec_) ? frontier : std::min(frontier, second_watermark_));
    if (waits_for_end(spec_) || frontier.is_end()) return;
    const uint64_t arrived = index_->arrived_before(frontier);
    const std::pair earliest(frontier.epoch, earliest_time(frontier));
    index_->expire([&](uint64_t epoch, int64_t time, uint64_t number) {
      return spec_.range == JoinRange::LastRows ? number + spec_.size < arrived : std::pair(epoch, time) < earliest;
    });
  }

  const JoinSpec spec_;
  const int64_t shift_;
  FirstInput first_{*this};
  SecondInput second_{*this};
  SpillFile file_;
  std::optional<JoinIndex> index_;
  std::optional<JoinMatcher> matcher_;
  std::optional<JoinKeys> keys_;
  std::optional<size_t> ts_column_;
  std::optional<SpillQueue> queue_;
  Stamp second_watermark_;
  Stamp last_matched_;

  Horizon first_horizon_;
  Horizon second_horizon_;
  std::pmr::deque<Hold> holds_{&heap_};  // not yet passed on; those before `next_hold_` are in force
  size_t next_hold_ = 0;
  int64_t held_since_ = kForever;
  Hold released_{};
  std::vector<Mark> own_marks_;

  // By row of the batch being queued or matched.
  std::vector<Mark> marks_;
  std::array<int64_t, kBatchCapacity> clocks_{};
  std::array<uint64_t, kBatchCapacity> visible_{};  // how many of the second input's records it can meet
  std::array<int64_t, kBatchCapacity> floors_{};
  std::array<JoinIndex::Records, kBatchCapacity> found_;
  std::array<Candidates, kBatchCapacity> candidates_;
  Arena arena_;
};

}  // namespace

std::unique_ptr<Operator> make_join(const Node& node, const Demand& demand, Runtime& runtime) {
  return std::make_unique<JoinOperator>(node, demand, runtime);
}

}  // namespace tq
