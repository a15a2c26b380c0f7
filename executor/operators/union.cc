// `mux(A, B, ...)`: merges its inputs by stamp; at equal stamps, in the order in which they were named.
#include "executor/runtime/operator.h"
#include "executor/spill/spill_queue.h"

namespace tq {
namespace {

class UnionOperator final : public Operator {
 public:
  UnionOperator(const Node& node, const Demand& demand, Runtime& runtime)
      : Operator(node, demand, runtime), file_(runtime.options.temp_dir, runtime.report) {
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (!is_wanted(node.outputs[i])) continue;
      emits_.push_back(node.outputs[i]);
      for (size_t port = 0; port < reads_.size(); ++port) reads_[port].columns.push_back(node.inputs[port].args[i]);
    }
    for (const Port& port : node.inputs) inputs_.emplace_back(*this, port);
    merged_.emplace(types_of(emits_), [this](const Batch& batch) { output_.push(batch); });
  }

  Receiver& input(size_t port) override { return inputs_[port]; }

 private:
  struct Input final : Receiver {
    Input(UnionOperator& owner, const Port& port)
        : owner(owner),
          queue(types_of(owner.emits_), owner.heap_, owner.runtime_.may_spill() ? &owner.file_ : nullptr,
                [this] { return this->owner.runtime_.queues_spill(); }),
          horizon(port.holds) {}
    void push(const Batch& batch) override { queue.push(batch); }
    void advance(Stamp stamp) override {
      queue.advance(stamp);
      owner.drain();
    }

    UnionOperator& owner;
    SpillQueue queue;
    Horizon horizon;
    Frame* frame = nullptr;  // null if no event is queued
    Stamp next;              // of the next event, or the earliest that it can have
  };

  void look_ahead(Input& input) {
    SpillQueue& queue = input.queue;
    while ((input.frame = queue.front()) && !queue.has_event(*input.frame)) {
      merged_->flush();
      epoch_ends_.insert(input.frame->watermark);
      queue.pop_frame();
    }
    const Mark* mark = input.frame ? queue.mark_ahead(*input.frame) : nullptr;
    input.next = !input.frame ? queue.watermark() : mark ? mark->stamp : input.frame->stamp(queue.next_row);
  }

  // Passes on the watermarks of the frames read, as far as `stamp`.
  void advance_to(Stamp stamp) {
    merged_->flush();
    while (!epoch_ends_.empty() && *epoch_ends_.begin() <= stamp)
      output_.advance(epoch_ends_.extract(epoch_ends_.begin()).value());
    output_.advance(stamp);
  }

  void drain() {
    for (Input& input : inputs_) look_ahead(input);
    while (true) {
      Input& input = *std::ranges::min_element(inputs_, {}, &Input::next);
      if (!input.frame) return advance_to(input.next);
      if (input.next.epoch != output_.last().epoch) advance_to({input.next.epoch});
      if (const Mark* mark = input.queue.mark_ahead(*input.frame)) {
        ++input.queue.next_mark;
        if (input.horizon.note(*mark)) send_hold(mark->stamp);
      } else {
        merged_->add_row(*input.frame, input.queue.next_row++, input.next, {});
      }
      look_ahead(input);
    }
  }

  void send_hold(Stamp stamp) {
    int64_t since = kForever;
    for (const Input& input : inputs_) since = std::min(since, input.horizon.value());
    merged_->add_mark({.kind = Mark::Kind::Hold, .tag = node_.hold, .value = since, .stamp = stamp});
  }

  SpillFile file_;
  std::deque<Input> inputs_;
  std::optional<Interleaver> merged_;
  std::set<Stamp> epoch_ends_;
};

}  // namespace

std::unique_ptr<Operator> make_union(const Node& node, const Demand& demand, Runtime& runtime) {
  return std::make_unique<UnionOperator>(node, demand, runtime);
}

}  // namespace tq
