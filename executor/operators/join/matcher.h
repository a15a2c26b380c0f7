// Pairs the first input's rows with their candidates, tests the join's condition a batch of pairs at a time, and emits.
#pragma once

#include "executor/operators/join/index.h"
#include "plan/evaluator.h"

namespace tq {

// The records that one row may match, in the order in which to try them.
class Candidates {
 public:
  Candidates() = default;
  // In the order given, leaving out those whose number is not below `visible`.
  Candidates(JoinIndex::Records records, int64_t visible) : records_(records), visible_(visible) {}

  // Makes the order that of distance from `time`; then the earlier time, then the earlier arrival.
  void start_nearest(int64_t time);
  // Null after the last.
  const JoinIndex::Record* next();

 private:
  JoinIndex::Records records_;
  int64_t visible_ = 0;
  int64_t time_ = 0;
  size_t after_ = 0;   // the next at or after the time
  size_t before_ = 0;  // those below this, and those of `tie_`, are before the time and untried
  JoinIndex::Records tie_;
};

class JoinMatcher {
 public:
  // Its batches have the shape's `first` columns and then its `second`.
  JoinMatcher(const JoinShape& shape, Output& output, Report& report);

  // Emits for each row of `batch`, and passes its marks on.
  void match(const Batch& batch, Candidates* candidates);

 private:
  void add_pair(Row row, const JoinIndex::Record* record);
  Rows test_pairs(const Batch& pairs);
  void select_matches(Batch& pairs);
  void find_first_matches(const Batch& batch, Candidates* candidates);

  const JoinSpec spec_;
  const size_t first_count_;
  const bool stops_at_first_;
  const bool has_condition_;
  const RowLayout& stored_;
  Evaluator evaluator_;
  Evaluator::Step* condition_;
  Emitter emitter_;
  bool is_probing_ = false;  // the pairs are only being tested
  std::vector<uint8_t*> partners_;
  std::array<const JoinIndex::Record*, kBatchCapacity> records_{};      // by pair
  std::array<const JoinIndex::Record*, kBatchCapacity> first_match_{};  // by input row
  std::array<Row, kBatchCapacity> passed_{};
  std::vector<Row> unresolved_;
};

}  // namespace tq
