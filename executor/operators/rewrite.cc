// `decap`, `defrag` and `reassemble`: runs a registered rewriter over the packets.
#include "executor/runtime/operator.h"

namespace tq {
namespace {

class RewriteOperator final : public UnaryOperator {
 public:
  RewriteOperator(const Node& node, const Demand& demand, Runtime& runtime)
      : UnaryOperator(node, demand, runtime), packet_column_(reads_[0].add(node.input().args[0])) {
    emits_.push_back(node.outputs[0]);
    packets_.set_never_null(true);
    const size_t allowance = runtime.memory.share();
    rewriter_ = node.as<RewriteSpec>()->kind->make(heap_, allowance, runtime.report);
  }

  void push(const Batch& input) override {
    Batch batch = input;
    const Packet* in = batch.columns[packet_column_].as<Packet>();
    batch.rows = {kept_.data(), rewriter_->rewrite(in, batch.rows, packets_.as<Packet>(), kept_.data())};
    columns_.assign(batch.columns.begin(), batch.columns.begin() + static_cast<ptrdiff_t>(carried_));
    columns_.push_back(packets_.view());
    annotator_.begin(batch, columns_);
    for (const Mark& mark : batch.marks) annotator_.forward(mark);
    annotator_.end();
  }

  void advance(Stamp stamp) override {
    if (stamp.is_end()) rewriter_->finish();
    output_.advance(stamp);
  }

 private:
  const size_t packet_column_;
  std::unique_ptr<Rewriter> rewriter_;
  ColumnBuffer packets_{type_of(Kind::Packet)};
  std::array<Row, kBatchCapacity> kept_{};
  std::vector<Column> columns_;
  Annotator annotator_{output_};
};

}  // namespace

std::unique_ptr<Operator> make_rewrite(const Node& node, const Demand& demand, Runtime& runtime) {
  return std::make_unique<RewriteOperator>(node, demand, runtime);
}

}  // namespace tq
