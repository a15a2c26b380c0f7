#include "executor/spill/merge.h"

namespace tq {

Merger::Merger(const std::vector<Type>& types, std::vector<SpillQueue*> queues, const Tags& tags)
    : queues_(std::move(queues)),
      heads_(queues_.size()),
      order_(queues_.size(), {Stamp::end()}),
      merged_(types, [this](const Batch& batch) { output_->push(batch); }),
      tags_(tags),
      holds_(queues_.size(), kForever) {
  if (!holds_.empty()) holds_[0] = tags.held;
}

inline void Merger::look_ahead(size_t index) {
  SpillQueue& queue = *queues_[index];
  const SpillQueue::Head& head = heads_[index] = queue.head();
  order_.set(index, {head.stamp, head.kind == SpillQueue::Head::kRow    ? head.frame->sequences[queue.next_row]
                                 : head.kind == SpillQueue::Head::kMark ? head.frame->marks()[queue.next_mark].sequence
                                                                        : Sequence()});
}

void Merger::add_mark(size_t index, Mark mark) {
  if (index > 0 && tags_.common.contains(mark.tag)) return;
  if (mark.kind == Mark::Kind::Hold && mark.tag == tags_.own_hold) {
    if (std::exchange(tags_.epoch, mark.stamp.epoch) != mark.stamp.epoch)
      std::ranges::fill(holds_, tags_.held = kForever);
    holds_[index] = mark.value;
    mark.value = std::ranges::min(holds_);
    if (std::exchange(tags_.held, mark.value) == mark.value) return;
  }
  merged_.add_mark(mark);
}

void Merger::pump(Output& output) {
  using Head = SpillQueue::Head;
  output_ = &output;
  for (size_t i = 0; i < queues_.size(); ++i) look_ahead(i);
  while (!order_.least().stamp.is_end()) {
    const size_t index = order_.winner();
    SpillQueue& queue = *queues_[index];
    const Head& head = heads_[index];
    if (head.kind == Head::kRow) {
      merged_.add_row(*head.frame, queue.next_row++, head.stamp, order_.least().sequence);
    } else if (head.kind == Head::kMark) {
      add_mark(index, head.frame->marks()[queue.next_mark++]);
    } else {
      merged_.flush();
      output.advance(head.stamp);
      if (head.kind == Head::kNothing) return;
      queue.pop_frame();
    }
    look_ahead(index);
  }
  output.advance(Stamp::end());
}

void PartitionOutputs::merge(Output& output, int64_t held) {
  std::vector<SpillQueue*> queues;
  for (SpillQueue& queue : outputs_) queues.push_back(&queue);
  Merger(types_, std::move(queues), {own_hold_, held, output.last().epoch}).pump(output);
  outputs_.clear();
}

}  // namespace tq
