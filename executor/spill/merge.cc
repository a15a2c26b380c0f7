#include "executor/spill/merge.h"

namespace tq {
namespace {

// The place in the merged order of a recording's next event. The end of a frame is an event too: its watermark.
struct MergeKey {
  Stamp stamp;
  Sequence sequence;
  size_t recording = 0;
  auto operator<=>(const MergeKey&) const = default;
};

}  // namespace

void merge_recordings(std::deque<SpillQueue>& recordings, const Exprs& columns, Output& output) {
  Interleaver merged(types_of(columns), [&](const Batch& batch) { output.push(batch); });
  std::vector<MergeKey> heads;
  const auto queue_next = [&](size_t index) {
    SpillQueue& tape = recordings[index];
    Frame* frame = tape.front();
    if (!frame) return;
    const Mark* mark = tape.mark_ahead(*frame);
    heads.push_back(mark ? MergeKey{mark->stamp, mark->sequence, index}
                    : tape.has_event(*frame)
                        ? MergeKey{frame->stamp(tape.next_row), frame->sequences[tape.next_row], index}
                        : MergeKey{frame->watermark, {}, index});
    std::ranges::push_heap(heads, std::greater());
  };
  for (size_t i = 0; i < recordings.size(); ++i) queue_next(i);
  while (!heads.empty()) {
    std::ranges::pop_heap(heads, std::greater());
    const auto [stamp, sequence, index] = heads.back();
    heads.pop_back();
    SpillQueue& tape = recordings[index];
    Frame& frame = *tape.front();
    if (const Mark* mark = tape.mark_ahead(frame)) {
      merged.add_mark(*mark);
      ++tape.next_mark;
    } else if (tape.has_event(frame)) {
      merged.add_row(frame, tape.next_row++, stamp, sequence);
    } else {
      merged.flush();
      output.advance(stamp);
      tape.pop_frame();
    }
    queue_next(index);
  }
  output.advance(Stamp::end());
}

}  // namespace tq
