// `decap`, `defrag` and `reassemble`: runs a registered rewriter over the packets.
#include "executor/runtime/operator.h"

namespace tq {
namespace {

class RewriteOperator final : public UnaryOperator {
 public:
  RewriteOperator(const Node& node, const Demand& demand, Runtime& runtime)
      : UnaryOperator(node, demand, runtime), args_(reads_[0].add(node.input().args)) {
    emits_.push_back(node.outputs[0]);
    packets_.set_never_null(true);
    const size_t allowance = runtime.memory.share();
    rewriter_ = node.as<RewriteSpec>()->kind->make(heap_, allowance, runtime.report);
  }

  void push(const Batch& input) override {
    Batch batch = input;
    arguments_.clear();
    for (const size_t place : batch.rows.empty() ? std::span<const size_t>() : std::span(args_).subspan(1))
      arguments_.push_back(batch.columns[place]);
    if (!arguments_.empty()) rewriter_->take_arguments(arguments_);
    const Packet* in = batch.columns[args_[0]].as<Packet>();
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
  const std::vector<size_t> args_;
  std::vector<Column> arguments_;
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
