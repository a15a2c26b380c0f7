#include "base/spelling.h"

#include <algorithm>
#include <numeric>

namespace tq {
namespace {

// Counts a swap of neighbours as one edit, and ignores case.
size_t edit_distance(std::string_view a, std::string_view b) {
  const auto same = [](char x, char y) { return (x | 0x20) == (y | 0x20); };
  std::vector<size_t> older(b.size() + 1);
  std::vector<size_t> old(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    std::swap(older, old);
    std::swap(old, row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({old[j] + 1, row[j - 1] + 1, old[j - 1] + !same(a[i - 1], b[j - 1])});
      if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1])) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::vector<std::string> closest_names(std::string_view name, const std::vector<std::string>& candidates) {
  constexpr size_t kMostSuggestions = 3;
  constexpr size_t kLongestName = 100;
  if (name.size() > kLongestName) return {};
  size_t best = std::min<size_t>(3, (name.size() + 1) / 3);
  std::vector<std::string> closest;
  for (const std::string& candidate : candidates) {
    if (candidate == name || candidate.size() > name.size() + best) continue;
    const size_t distance = edit_distance(name, candidate);
    if (distance < best) closest.clear();
    best = std::min(best, distance);
    if (distance == best && closest.size() < kMostSuggestions && !std::ranges::count(closest, candidate)) {
      closest.push_back(candidate);
    }
  }
  return closest;
}

}  // namespace tq
