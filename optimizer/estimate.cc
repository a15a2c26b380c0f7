#include "optimizer/estimate.h"

#include <cmath>

#include "optimizer/memory_bounds.h"

namespace tq {
namespace {

// Carries on a series measured at doubling sizes. Each doubling adds a fixed multiple of what the one before added: 2
// for steady growth, less as the values run out.
double extrapolate(const std::vector<double>& series, double doublings) {
  const double last = series.back();
  if (doublings <= 0 || last == 0) return last;
  if (series.size() < 3) return last * std::exp2(doublings);
  const double before = series[series.size() - 2];
  const double step = std::max(0.0, last - before);
  const double ratio = std::clamp(step / std::max(1.0, before - series[series.size() - 3]), 0.01, 2.0);
  return last +
         step * (std::abs(ratio - 1) < 1e-3 ? doublings : ratio * (std::pow(ratio, doublings) - 1) / (ratio - 1));
}

}  // namespace

Estimate estimate_run(const Graph& graph, const std::vector<Sample>& samples, double total_packets, int64_t span) {
  const Sample& last = samples.back();
  Estimate estimate{std::max(total_packets, last.packets), last.packets, last.packets / std::max(last.seconds, 1e-6)};
  const double scale = last.packets > 0 ? estimate.packets / last.packets : 1;
  const auto demands = demand_of(graph);
  for (const auto& entry : last.profile) {
    const Node* node = entry.first;
    const NodeProfile& measured = entry.second;
    if (node == graph.source) continue;
    const auto grown = [&](auto NodeProfile::*member, double factor) {
      std::vector<double> series;
      for (const Sample& sample : samples) series.push_back(static_cast<double>(sample.profile.at(node).*member));
      return extrapolate(series, std::log2(factor));
    };
    // State that is freed after a time stops growing once that time is covered.
    const MemoryBound bound = memory_bound_of(*node, demands.at(node));
    const bool expires = bound.lifetime > 0 && span > 0;
    const double factor =
        expires ? std::min(scale, static_cast<double>(bound.lifetime) / static_cast<double>(span)) : scale;
    double entries = grown(&NodeProfile::peak_entries, factor);
    if (bound.most_entries > 0)
      entries = std::min(entries, std::max(bound.most_entries, static_cast<double>(measured.peak_entries)));
    // Memory grows in jumps, so it is better scaled by the entries than carried on itself, where they tell.
    const auto memory = static_cast<double>(measured.peak_memory);
    const bool by_entries = measured.peak_entries > 0 && !bound.value_bytes && bound.entry != "record";
    const double added = entries - static_cast<double>(measured.peak_entries);
    const double bytes = bound.kind == MemoryBound::Kind::Fixed ? memory
                         : by_entries ? memory + added * static_cast<double>(bound.entry_bytes)
                                      : grown(&NodeProfile::peak_memory, factor);
    estimate.profile[node] = {static_cast<uint64_t>(grown(&NodeProfile::rows, scale)), measured.seconds * scale,
                              static_cast<size_t>(bytes), static_cast<size_t>(entries)};
  }
  return estimate;
}

}  // namespace tq
