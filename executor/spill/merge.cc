#include "executor/spill/merge.h"

#include "executor/state/tournament.h"

namespace tq {
namespace {

// The place in the merged order of an output's next event. The end of a frame is an event too: its watermark.
struct MergeKey {
  Stamp stamp;
  Sequence sequence;

  // Which of two clocks is earlier cannot be predicted, but that they differ can.
  bool operator<(const MergeKey& other) const {
    if (stamp.epoch == other.stamp.epoch && stamp.clock != other.stamp.clock) [[likely]]
      return stamp.clock < other.stamp.clock;
    return std::tie(stamp, sequence) < std::tie(other.stamp, other.sequence);
  }
};

constexpr MergeKey kExhausted{Stamp::end()};

MergeKey key_of(SpillQueue& queue, const SpillQueue::Head& head) {
  using Head = SpillQueue::Head;
  if (head.kind == Head::kRow) return {head.stamp, head.frame->sequences[queue.next_row]};
  if (head.kind == Head::kMark) return {head.stamp, head.frame->marks()[queue.next_mark].sequence};
  return head.kind == Head::kNothing ? kExhausted : MergeKey{head.stamp};
}

// The lowest of the holds of several operators.
class LowestHold {
 public:
  LowestHold(size_t count, uint64_t epoch, int64_t first) : values_(count, kForever), epoch_(epoch), lowest_(first) {
    values_[0] = first;
  }

  // Returns the new lowest, if the mark changes that.
  std::optional<int64_t> note(size_t index, const Mark& mark) {
    if (std::exchange(epoch_, mark.stamp.epoch) != mark.stamp.epoch) std::ranges::fill(values_, lowest_ = kForever);
    values_[index] = mark.value;
    const int64_t before = std::exchange(lowest_, std::ranges::min(values_));
    return lowest_ == before ? std::nullopt : std::optional(lowest_);
  }

 private:
  std::vector<int64_t> values_;
  uint64_t epoch_;
  int64_t lowest_;
};

}  // namespace

void PartitionOutputs::merge(Output& output, int64_t held) {
  using Head = SpillQueue::Head;
  Interleaver merged(types_, [&](const Batch& batch) { output.push(batch); });
  LowestHold hold(outputs_.size(), output.last().epoch, held);
  Tournament<MergeKey> order(outputs_.size(), kExhausted);
  std::vector<Head> heads(outputs_.size());
  const auto look_ahead = [&](size_t i) { order.set(i, key_of(outputs_[i], heads[i] = outputs_[i].head())); };
  for (size_t i = 0; i < outputs_.size(); ++i) look_ahead(i);
  while (!order.least().stamp.is_end()) {
    const size_t index = order.winner();
    SpillQueue& queue = outputs_[index];
    const Head& head = heads[index];
    if (head.kind == Head::kRow) {
      merged.add_row(*head.frame, queue.next_row++, head.stamp, order.least().sequence);
    } else if (head.kind == Head::kMark) {
      Mark mark = head.frame->marks()[queue.next_mark++];
      const bool is_own_hold = mark.kind == Mark::Kind::Hold && mark.tag == own_hold_;
      if (const std::optional<int64_t> value = is_own_hold ? hold.note(index, mark) : mark.value) {
        mark.value = *value;
        merged.add_mark(mark);
      }
    } else {
      merged.flush();
      output.advance(head.stamp);
      queue.pop_frame();
    }
    look_ahead(index);
  }
  outputs_.clear();
  output.advance(Stamp::end());
}

}  // namespace tq
