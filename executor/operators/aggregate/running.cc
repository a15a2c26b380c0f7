// `prev` and `running`, and the counters behind `head`, `distinct` and `sample`: aggregates read at each record.
#include "executor/runtime/keyed_operator.h"
#include "executor/operators/aggregate/set.h"

namespace tq {
namespace {

class RunningOperator final : public KeyedOperator {
 public:
  RunningOperator(const Node& node, const Demand& demand, Runtime& runtime)
      : KeyedOperator(node, demand, runtime),
        left_(node.as<RunningSpec>()->stop_after),
        aggregates_(node, demand, reads_[0], emits_) {
    for (const AggregateSet::Item& item : aggregates_.items()) results_.emplace_back(item.call->output->type);
    create_groups(aggregates_.state_size());
  }

  Maker replacement_maker() const override { return maker_of<RunningOperator>(); }

 private:
  void process(const Batch& input, Rows /*fresh*/) override {
    if (output_.last().is_end()) return;
    Batch batch = input;
    if (left_ >= 0) {
      batch.rows = batch.rows.first(std::min<size_t>(batch.rows.size(), left_));
      left_ -= std::ssize(batch.rows);
    }
    arena_.clear();
    AggregateContext context{heap_, arena_, runtime_.report};
    columns_.assign(batch.columns.begin(), batch.columns.begin() + static_cast<ptrdiff_t>(carried_));
    ColumnBuffer* out = results_.data();
    for (const AggregateSet::Item& item : aggregates_.items()) {
      item.aggregate->running({entries_.data(), payload_offset_ + item.offset}, aggregates_.args_of(item, batch),
                              AggregateSet::condition_of(item, batch), batch.rows, *out, context);
      columns_.push_back(out++->view());
    }
    annotator_.begin(batch, columns_);
    for (const Mark& mark : batch.marks) {
      if (left_ == 0 && (batch.rows.empty() || mark.before > batch.rows.back())) break;
      if (mark.closes(port().window)) groups_->for_each_in(mark.value, [&](Entry entry) { forget(entry); });
      annotator_.forward(mark);
    }
    annotator_.end();
    if (left_ == 0) output_.advance(Stamp::end());
  }

  void forget(Entry entry) {
    aggregates_.destroy(entry + payload_offset_, heap_);
    groups_->erase(entry);
  }

  void evict(std::span<const Entry> groups) override {
    for (const Entry entry : groups) forget(entry);
  }

  void pass_time(Stamp /*stamp*/) override {
    if (left_ == 0) output_.advance(Stamp::end());
  }

  int64_t left_;  // records until the stream ends; negative if it does not
  AggregateSet aggregates_;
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
