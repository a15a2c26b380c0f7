// Where the rows of one input of a join or a `mux` wait for the other inputs, under the overflow policy.
#pragma once

#include "executor/runtime/runtime.h"
#include "executor/spill/spill_queue.h"

namespace tq {

class InputQueue final : public SpillQueue {
 public:
  InputQueue(std::vector<Type> types, Heap& heap, SpillFile& file, Runtime& runtime)
      : SpillQueue(std::move(types), {heap, runtime.memory, runtime.may_spill() ? &file : nullptr}, Spills::WhenShort),
        runtime_(runtime),
        owner_(heap.owner()) {}

  // Queues a batch. If there is no room, `drop` refuses its rows, and `evict` calls `end_oldest_frame`, which reads at
  // least one event and returns how many rows it took.
  void admit(Batch batch, const std::function<size_t()>& end_oldest_frame) {
    const Overflow policy = runtime_.options.overflow;
    while (policy == Overflow::Evict && is_full()) runtime_.report.evicted.add(owner_, end_oldest_frame());
    if (policy == Overflow::Drop && !batch.rows.empty() && is_full())
      runtime_.report.dropped.add(owner_, std::exchange(batch.rows, {}).size());
    push(batch);
  }

 private:
  bool is_full() const { return is_long() && runtime_.memory.is_tight(memory(), memory(), 0); }

  Runtime& runtime_;
  const std::string& owner_;
};

}  // namespace tq
