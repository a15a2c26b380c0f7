#include "connections/flows/sequence.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace tq {

ExportSequence::Change ExportSequence::add(uint32_t number, const Counts& counts, bool counts_records) {
  // A longer step is taken for a restart of the exporter.
  constexpr uint32_t kLongestGap = 1 << 28;
  const auto units = [&](const Counts& each) { return counts_records ? each.flows + each.options : 1; };
  const uint32_t step = number - last_;
  if (habits_ && step > kLongestGap) {
    for (Gap& gap : gaps_) {
      if (gap.missed == 0 || number - gap.from > gap.size) continue;
      const uint32_t found = std::min(gap.missed, units(counts));
      gap.missed -= found;
      return {gap.missed ? 0 : -1, -int64_t{found}};
    }
    // One such message may be a duplicate.
    if (!std::exchange(was_behind_, true)) return {};
    *this = {};
  }
  was_behind_ = false;
  last_ = number;
  const Counts before = std::exchange(last_counts_, counts);
  // The standard's step comes first. Exporters also leave out options, count templates, count the message's own
  // records, or count the other unit.
  const std::array<uint32_t, 6> steps = {units(before),
                                         before.flows,
                                         before.flows + before.options + before.templates,
                                         counts.flows + counts.options,
                                         counts.flows,
                                         1};
  if (!habits_) return habits_ = (1 << steps.size()) - 1, Change{};
  if (step == 0 || ((counts_records || !(habits_ & 1)) && !(before.is_known && counts.is_known))) return {};
  uint8_t fitting = 0;
  for (size_t i = 0; i < steps.size(); ++i) fitting |= (step == steps[i]) << i;
  if (fitting & habits_) return habits_ &= fitting, Change{};
  const uint32_t expected = steps[std::countr_zero(habits_)];
  if (step < expected || (fitting & 1)) return habits_ |= fitting, Change{};
  gaps_[next_gap_++ % gaps_.size()] = {number - step + std::min(expected, steps[0]),
                                       step - std::min(expected, steps[0]), step - expected};
  return {1, step - expected};
}

}  // namespace tq
