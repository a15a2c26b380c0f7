// Limits on a query, far above real use. They keep compilation quick and the stack shallow. The manual lists them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tq {

constexpr size_t kLargestQueryFile = 4 << 20;
constexpr size_t kDeepestNesting = 256;      // of brackets, expressions, definitions, streams and imports
constexpr size_t kDeepestExpression = 1000;  // once names are replaced by what they stand for
constexpr size_t kLongestChain = 1000;       // operators between the source and a result
constexpr size_t kMostOperators = 20'000;
constexpr size_t kMostExpansions = 1'000'000;     // terms and operators bound, each use of a definition counted anew
constexpr size_t kLongestRangeList = 65'536;      // values in a list with ranges, other than after `in`
constexpr int64_t kLongestFilledGap = 1'000'000;  // windows, in one substream
constexpr size_t kMostOverlappingWindows = 100'000;

}  // namespace tq
