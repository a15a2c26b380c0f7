// `unnest`: a record for each element of a list.
#include "executor/runtime/operator.h"

namespace tq {
namespace {

class UnnestOperator final : public UnaryOperator {
 public:
  UnnestOperator(const Node& node, const Demand& demand, Runtime& runtime)
      : UnaryOperator(node, demand, runtime), list_column_(reads_[0].add(node.input().args[0])) {
    emits_.push_back(node.outputs[0]);
    emitter_.emplace(output_, emits_);
  }

  void push(const Batch& batch) override {
    emitter_->repeat_from(batch, carried_);
    ColumnBuffer& out = emitter_->frame().columns[carried_];
    const size_t width = out.type()->width;
    const auto add_rows = [&](Rows rows) {
      for (const Row row : rows) {
        const List list = batch.columns[list_column_].as<List>()[row];
        for (size_t i = 0; i < list.size; ++i) {
          const Row added = emitter_->repeat(row);
          std::memcpy(out.cell(added), static_cast<const uint8_t*>(list.data) + i * width, width);
          out.nulls()[added] = list.is_null(i, width);
        }
      }
    };
    in_stream_order(batch, add_rows, [&](const Mark& mark) { emitter_->forward(mark); });
    emitter_->flush();
  }

  void advance(Stamp stamp) override { output_.advance(stamp); }

 private:
  const size_t list_column_;
  std::optional<Emitter> emitter_;
};

}  // namespace

std::unique_ptr<Operator> make_unnest(const Node& node, const Demand& demand, Runtime& runtime) {
  return std::make_unique<UnnestOperator>(node, demand, runtime);
}

}  // namespace tq
