// `prev` and `running`, and the counters behind `head`, `distinct` and `sample`: aggregates read at each record.
#include "executor/operators/aggregate/set.h"
#include "executor/runtime/keyed_operator.h"
#include "types/cell_ops.h"

namespace tq {
namespace {

class RunningOperator final : public KeyedOperator {
 public:
  RunningOperator(const Node& node, const Demand& demand, Runtime& runtime)
      : KeyedOperator(node, demand, runtime),
        left_(node.as<RunningSpec>()->stop_after),
        aggregates_(node, demand, reads_[0], emits_) {
    for (const AggregateSet::Item& item : aggregates_.items()) {
      results_.emplace_back(item.call->output->type);
      can_move_ &= item.aggregate->can_save_running();
    }
    create_groups(aggregates_.state_size() + (aggregates_.grows() ? sizeof(uint64_t) : 0));
  }

  Maker replacement_maker() const override { return maker_of<RunningOperator>(); }

 private:
  // Only if its aggregates grow without limit.
  uint64_t& records_of(Entry entry) const { return payload<uint64_t>(entry, aggregates_.state_size()); }
  AggregateContext context() { return {heap_, arena_, runtime_.report}; }

  void process(const Batch& input, Rows /*fresh*/) override {
    if (output_.last().is_end()) return;
    Batch batch = input;
    if (left_ >= 0 && std::ssize(batch.rows) >= left_) batch = left_ ? batch.take_front(left_) : Batch();
    if (left_ >= 0) left_ -= std::ssize(batch.rows);
    for (const Row row : aggregates_.grows() ? batch.rows : Rows()) ++records_of(entries_[row]);
    aggregates_.in_parts(
        batch, arena_, [&](Rows rows) { compute(batch, rows); }, [&](const Batch& part) { send(part); });
    if (left_ == 0) output_.advance(Stamp::end());
  }

  void compute(const Batch& batch, Rows rows) {
    AggregateContext context = this->context();
    ColumnBuffer* out = results_.data();
    for (const AggregateSet::Item& item : aggregates_.items()) {
      item.aggregate->running({entries_.data(), payload_offset_ + item.offset}, aggregates_.args_of(item, batch),
                              AggregateSet::condition_of(item, batch), rows, *out++, context);
    }
  }

  void send(const Batch& batch) {
    const std::span<const Column> carried = batch.columns.first(batch.rows.empty() ? 0 : carried_);
    columns_.assign(carried.begin(), carried.end());
    for (const ColumnBuffer& result : results_) columns_.push_back(result.view());
    annotator_.begin(batch, columns_);
    for (const Mark& mark : batch.marks) {
      if (mark.closes(port().window)) groups_->for_each_in(mark.value, [&](Entry entry) { evict({&entry, 1}); });
      annotator_.forward(mark);
    }
    annotator_.end();
  }

  void evict(std::span<const Entry> groups) override {
    for (const Entry entry : groups) {
      release_group(entry);
      groups_->erase(entry);
    }
  }

  void pass_time(Stamp /*stamp*/) override {
    if (left_ == 0) output_.advance(Stamp::end());
  }

  bool groups_grow() const override { return aggregates_.uses_heap(); }
  uint64_t weight_of(Entry entry) const override {
    return !can_move_ ? kImmovable : aggregates_.grows() ? records_of(entry) : 0;
  }
  void save_group(Entry entry, std::string& out) override {
    AggregateContext context = this->context();
    if (aggregates_.grows()) write_varint(records_of(entry), out);
    for (const AggregateSet::Item& item : aggregates_.items())
      item.aggregate->save_running(entry + payload_offset_ + item.offset, out, context);
  }
  void load_group(Entry entry, Bytes in) override {
    arena_.clear();
    AggregateContext context = this->context();
    if (aggregates_.grows()) records_of(entry) = read_varint(in);
    for (const AggregateSet::Item& item : aggregates_.items())
      item.aggregate->load_running(entry + payload_offset_ + item.offset, in, context);
  }
  void release_group(Entry entry) override { aggregates_.destroy(entry + payload_offset_, heap_); }

  int64_t left_;  // records until the stream ends; negative if it does not
  AggregateSet aggregates_;
  bool can_move_ = true;
  std::vector<ColumnBuffer> results_;
  std::vector<Column> columns_;
  Annotator annotator_{output_};
  Arena arena_;
};

}  // namespace

std::unique_ptr<KeyedOperator> make_running(const Node& node, const Demand& demand, Runtime& runtime) {
  return std::make_unique<RunningOperator>(node, demand, runtime);
}

}  // namespace tq
