// Moving windows.
//
// MovingAggregateOperator slides each aggregate along a substream, and keeps no records. MovingWindowOperator serves
// the rest (a `by`, a `demux` or an `unnest` within the window): it repeats the window's records at each new one.
#include "executor/operators/aggregate/set.h"
#include "executor/runtime/keyed_operator.h"
#include "executor/state/heap_queue.h"
#include "executor/state/row_layout.h"
#include "plan/selection.h"
#include "types/cell_ops.h"

namespace tq {
namespace {

// Frees substreams when their window closes, when they have been idle for a whole extent, and when the clock restarts.
class MovingBase : public KeyedOperator {
 public:
  MovingBase(const Node& node, const Demand& demand, Runtime& runtime, Extent extent)
      : KeyedOperator(node, demand, runtime), extent_(extent) {}

 protected:
  struct Arrival {
    int64_t clock;
    uint64_t detail;  // whether the record counts; or its stored row
  };
  struct Substream {
    HeapQueue<Arrival> arrivals;
    int64_t size;
    int64_t counted;
  };

  Substream& substream(Entry entry) const { return payload<Substream>(entry); }
  bool is_too_old(const Arrival& arrival, int64_t clock) const {
    return saturated_add(arrival.clock, extent_.time) <= clock;
  }
  // Whether the oldest record must leave before one more is added at `clock`.
  bool must_drop(const Substream& stream, int64_t clock) const {
    return extent_.rows ? stream.size == extent_.rows : stream.size && is_too_old(stream.arrivals.front(), clock);
  }
  bool groups_grow() const final { return true; }
  uint64_t weight_of(Entry entry) const override { return substream(entry).size; }

  void forget(Entry entry) {
    release_group(entry);
    groups_->erase(entry);
  }
  void close_windows(const Batch& batch) {
    for (const Mark& mark : batch.marks) {
      if (mark.closes(port().window)) groups_->for_each_in(mark.value, [&](Entry entry) { forget(entry); });
    }
  }
  void evict(std::span<const Entry> groups) final {
    for (const Entry entry : groups) forget(entry);
  }

  // A sweep once an extent sees each substream at most twice after its last record.
  void pass_time(Stamp stamp) final {
    const bool restarts = stamp.epoch != now_.epoch;
    if (!extent_.time || stamp.is_end() || (!restarts && stamp.clock < next_sweep_)) return;
    next_sweep_ = saturated_add(stamp.clock, extent_.time);
    groups_->erase_if(
        [&](Entry entry) { return restarts || is_too_old(substream(entry).arrivals.back(), stamp.clock); },
        [this](Entry entry) { release_group(entry); });
  }

  const Extent extent_;

 private:
  int64_t next_sweep_ = kLongAgo;
};

class MovingAggregateOperator final : public MovingBase {
 public:
  MovingAggregateOperator(const Node& node, const Demand& demand, Runtime& runtime)
      : MovingBase(node, demand, runtime, node.as<MovingAggregateSpec>()->extent),
        aggregates_(
            node, demand, reads_[0], emits_, AggregateSet::Input::Arguments,
            [this](const Aggregate& aggregate) { return moving_.emplace_back(aggregate.moving())->state_size(); }),
        counts_column_(reads_[0].add(port().args[0])),
        keeps_arrivals_(extent_.time || !port().args[0]->is_true()) {
    for (const AggregateSet::Item& item : aggregates_.items()) results_.emplace_back(item.call->output->type);
    create_groups(sizeof(Substream) + aggregates_.state_size(), extent_.time);
  }

  Maker replacement_maker() const override { return maker_of<MovingAggregateOperator>(); }

 private:
  size_t state_offset(size_t index) const {
    return payload_offset_ + sizeof(Substream) + aggregates_.items()[index].offset;
  }

  // Notes each row's arrival, how many leave for it, and whether its window gives a row.
  void admit(const Batch& batch, Rows rows, const bool* counts) {
    for (const Row row : rows) {
      Substream& stream = substream(entries_[row]);
      for (leaving_[row] = 0; must_drop(stream, batch.clocks[row]); ++leaving_[row], --stream.size) {
        stream.counted -= keeps_arrivals_ ? static_cast<int64_t>(stream.arrivals.front().detail) : 1;
        if (keeps_arrivals_) stream.arrivals.pop_front();
      }
      if (keeps_arrivals_) stream.arrivals.push_back({batch.clocks[row], counts[row]}, heap_);
      stream.counted += counts[row];
      is_shown_[row] = ++stream.size >= extent_.rows && stream.counted > 0;
    }
  }

  AggregateContext context() { return {heap_, arena_, runtime_.report}; }

  void process(const Batch& batch, Rows /*fresh*/) override {
    aggregates_.in_parts(
        batch, arena_, [&](Rows rows) { slide(batch, rows); }, [&](const Batch& part) { send(part); });
    close_windows(batch);
  }

  void slide(const Batch& batch, Rows rows) {
    const bool* counts = batch.columns[counts_column_].as<bool>();
    admit(batch, rows, counts);
    AggregateContext context = this->context();
    for (size_t i = 0; i < moving_.size(); ++i) {
      const AggregateSet::Item& item = aggregates_.items()[i];
      const bool* condition = AggregateSet::condition_of(item, batch);
      for (const Row row : condition ? rows : Rows()) kept_[row] = counts[row] && condition[row];
      moving_[i]->slide({entries_.data(), state_offset(i)}, aggregates_.args_of(item, batch),
                        condition ? kept_.data() : counts, leaving_.data(), rows, results_[i], context);
    }
  }

  void send(Batch batch) {
    const std::span<const Column> carried = batch.columns.first(batch.rows.empty() ? 0 : carried_);
    columns_.assign(carried.begin(), carried.end());
    for (const ColumnBuffer& result : results_) columns_.push_back(result.view());
    batch.rows = rows_flagged(batch.rows, is_shown_.data(), true, shown_.data());
    annotator_.begin(batch, columns_);
    for (const Mark& mark : batch.marks) annotator_.forward(mark);
    annotator_.end();
  }

  uint64_t weight_of(Entry entry) const override {
    return std::ranges::all_of(moving_, &MovingAggregate::can_save) ? MovingBase::weight_of(entry) : kImmovable;
  }

  void save_group(Entry entry, std::string& out) override {
    const Substream& stream = substream(entry);
    write_varint(stream.size, out);
    write_varint(stream.counted, out);
    out.append(reinterpret_cast<const char*>(stream.arrivals.items().data()), stream.arrivals.items().size_bytes());
    AggregateContext context = this->context();
    for (size_t i = 0; i < moving_.size(); ++i) moving_[i]->save(entry + state_offset(i), out, context);
  }

  void load_group(Entry entry, Bytes in) override {
    Substream& stream = substream(entry);
    stream.size = static_cast<int64_t>(read_varint(in));
    stream.counted = static_cast<int64_t>(read_varint(in));
    for (int64_t i = 0; keeps_arrivals_ && i < stream.size; ++i)
      stream.arrivals.push_back(load<Arrival>(read_bytes(in, sizeof(Arrival)).data), heap_);
    arena_.clear();
    AggregateContext context = this->context();
    for (size_t i = 0; i < moving_.size(); ++i) moving_[i]->load(entry + state_offset(i), in, context);
  }

  void release_group(Entry entry) override {
    for (size_t i = 0; i < moving_.size(); ++i) moving_[i]->destroy(entry + state_offset(i), heap_);
    substream(entry).arrivals.release(heap_);
  }

  std::vector<std::unique_ptr<MovingAggregate>> moving_;
  AggregateSet aggregates_;
  const size_t counts_column_;
  const bool keeps_arrivals_;
  std::vector<ColumnBuffer> results_;
  std::vector<Column> columns_;
  std::array<uint32_t, kBatchCapacity> leaving_{};
  std::array<uint8_t, kBatchCapacity> is_shown_{};
  std::array<Row, kBatchCapacity> shown_{};
  std::array<bool, kBatchCapacity> kept_{};
  Annotator annotator_{output_};
  Arena arena_;
};

class MovingWindowOperator final : public MovingBase {
 public:
  MovingWindowOperator(const Node& node, const Demand& demand, Runtime& runtime)
      : MovingBase(node, demand, runtime, node.as<MovingWindowSpec>()->extent),
        layout_of_rows_(types_of(emits_)),
        ts_column_(reads_[0].add(port().ts)) {
    emits_.insert(emits_.end(), {node.outputs[kWindowId], node.outputs[kWindowTs]});
    create_groups(sizeof(Substream), extent_.time);
    emitter_.emplace(output_, emits_);
    emitter_->before_send = [this](Batch&) { layout_of_rows_.load(pending_, 0, emitter_->frame().columns); };
    emitter_->after_send = [this] { pending_.clear(); };
  }

  Maker replacement_maker() const override { return maker_of<MovingWindowOperator>(); }

 private:
  static uint8_t* row_of(const Arrival& arrival) { return std::bit_cast<uint8_t*>(arrival.detail); }

  void add_record(const Batch& batch, Row row) {
    Substream& stream = substream(entries_[row]);
    for (; must_drop(stream, batch.clocks[row]); --stream.size) {
      departed_.push_back(row_of(stream.arrivals.front()));
      stream.arrivals.pop_front();
    }
    stream.arrivals.push_back(
        {batch.clocks[row], std::bit_cast<uint64_t>(layout_of_rows_.make(batch.columns, row, heap_))}, heap_);
    if (++stream.size < extent_.rows) return;
    const Mark close{.tag = node_.outputs[kWindowId],
                     .value = number_for(batch.sequence(row)),
                     .ts = batch.columns[ts_column_].as<int64_t>()[row],
                     .stamp = batch.stamp(row),
                     .sequence = batch.sequence(row)};
    for (const Arrival& arrival : stream.arrivals.items()) {
      const Row added = emitter_->add_row(close.stamp, close.sequence);
      pending_.push_back(row_of(arrival));
      emitter_->frame().columns[carried_ + kWindowId].set(added, close.value);
      emitter_->frame().columns[carried_ + kWindowTs].set(added, close.ts);
    }
    emitter_->add_mark(close);
  }

  void process(const Batch& batch, Rows /*fresh*/) override {
    in_stream_order(
        batch,
        [&](Rows rows) {
          for (const Row row : rows) add_record(batch, row);
        },
        [&](const Mark& mark) { emitter_->forward(mark); });
    emitter_->flush();
    for (uint8_t* stored : departed_) layout_of_rows_.destroy(stored, heap_);
    departed_.clear();
    close_windows(batch);
  }

  void save_group(Entry entry, std::string& out) override {
    for (const Arrival& arrival : substream(entry).arrivals.items()) {
      write_varint(arrival.clock, out);
      layout_of_rows_.save(row_of(arrival), out);
    }
  }

  void load_group(Entry entry, Bytes in) override {
    for (Substream& stream = substream(entry); in.size; ++stream.size) {
      auto* row = static_cast<uint8_t*>(heap_.take(layout_of_rows_.size()));
      stream.arrivals.push_back({static_cast<int64_t>(read_varint(in)), std::bit_cast<uint64_t>(row)}, heap_);
      layout_of_rows_.restore(in, row, heap_);
    }
  }

  void release_group(Entry entry) override {
    for (const Arrival& arrival : substream(entry).arrivals.items()) layout_of_rows_.destroy(row_of(arrival), heap_);
    substream(entry).arrivals.release(heap_);
  }

  const RowLayout layout_of_rows_;
  const size_t ts_column_;
  std::optional<Emitter> emitter_;
  std::vector<uint8_t*> pending_;
  std::pmr::vector<uint8_t*> departed_{&heap_};  // rows that the batch being built may still point into
};

}  // namespace

std::unique_ptr<KeyedOperator> make_moving(const Node& node, const Demand& demand, Runtime& runtime) {
  if (node.is<MovingWindowSpec>()) return std::make_unique<MovingWindowOperator>(node, demand, runtime);
  return std::make_unique<MovingAggregateOperator>(node, demand, runtime);
}

}  // namespace tq
