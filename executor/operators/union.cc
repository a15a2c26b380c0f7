// `mux(A, B, ...)`: merges its inputs by stamp; at equal stamps, in the order in which they were named.
#include "executor/runtime/holds.h"
#include "executor/runtime/operator.h"
#include "executor/spill/input_queue.h"
#include "executor/state/tournament.h"

namespace tq {
namespace {

class UnionOperator final : public Operator {
 public:
  UnionOperator(const Node& node, const Demand& demand, Runtime& runtime)
      : Operator(node, demand, runtime),
        file_(runtime.options.temp_dir, runtime.report),
        order_(node.inputs.size(), Stamp::end()),
        holds_(node.inputs.size(), kForever) {
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (!is_wanted(node.outputs[i])) continue;
      emits_.push_back(node.outputs[i]);
      for (size_t port = 0; port < reads_.size(); ++port) reads_[port].columns.push_back(node.inputs[port].args[i]);
    }
    for (size_t port = 0; port < node.inputs.size(); ++port) look_ahead(inputs_.emplace_back(*this, port));
    merged_.emplace(types_of(emits_), [this](const Batch& batch) { output_.push(batch); });
  }

  Receiver& input(size_t port) override { return inputs_[port]; }

 private:
  using Head = SpillQueue::Head;

  struct Input final : Receiver {
    Input(UnionOperator& owner, size_t port)
        : owner(owner),
          port(port),
          queue(types_of(owner.emits_), owner.heap_, owner.file_, owner.runtime_),
          holds(owner.node_.inputs[port].holds) {}
    void push(const Batch& batch) override {
      queue.admit(batch, [&] { return owner.take_frame_early(*this); });
      owner.look_ahead(*this);
    }
    void advance(Stamp stamp) override {
      queue.advance(stamp);
      owner.look_ahead(*this);
      owner.drain();
    }

    UnionOperator& owner;
    size_t port;
    InputQueue queue;
    Holds holds;
    Head head{};
  };

  void look_ahead(Input& input) {
    while ((input.head = input.queue.head()).kind == Head::kFrameEnd) pop_frame(input);
    order_.set(input.port, input.head.stamp);
  }

  void pop_frame(Input& input) {
    merged_->flush();
    input.queue.pop_frame();
  }

  void drain() {
    while (inputs_[order_.winner()].head.kind != Head::kNothing) take_next(inputs_[order_.winner()]);
    merged_->flush();
    output_.advance(order_.least());
  }

  void take_next(Input& input) {
    const Head head = input.head;
    // A stamp is behind only if rows were evicted, and so went ahead of their turn.
    last_ = std::max(last_, head.stamp);
    if (head.kind == Head::kRow) {
      merged_->add_row(*head.frame, input.queue.next_row++, last_, {});
    } else if (head.kind == Head::kMark) {
      if (input.holds.note(head.frame->marks()[input.queue.next_mark++])) send_hold(input);
    } else {
      pop_frame(input);
      output_.advance(last_);
    }
    look_ahead(input);
  }

  // Returns how many rows that were.
  size_t take_frame_early(Input& input) {
    size_t rows = 0;
    do {
      rows += input.head.kind == Head::kRow;
      take_next(input);
    } while (input.queue.next_row + input.queue.next_mark > 0);
    merged_->flush();
    return rows;
  }

  void send_hold(const Input& input) {
    if (std::exchange(hold_epoch_, last_.epoch) != last_.epoch) holds_ = {inputs_.size(), kForever};
    holds_.set(input.port, input.holds.lowest());
    merged_->add_mark({.kind = Mark::Kind::Hold, .tag = node_.hold, .value = holds_.least(), .stamp = last_});
  }

  SpillFile file_;
  std::deque<Input> inputs_;
  std::optional<Interleaver> merged_;
  Tournament<Stamp> order_;
  Tournament<int64_t> holds_;
  uint64_t hold_epoch_ = 0;
  Stamp last_;
};

}  // namespace

std::unique_ptr<Operator> make_union(const Node& node, const Demand& demand, Runtime& runtime) {
  return std::make_unique<UnionOperator>(node, demand, runtime);
}

}  // namespace tq
