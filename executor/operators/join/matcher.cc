#include "executor/operators/join/matcher.h"

namespace tq {
namespace {

Exprs concatenated(Exprs first, const Exprs& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace

void Candidates::start_nearest(int64_t time) {
  time_ = time;
  after_ = before_ = std::ranges::lower_bound(records_, time, {}, &JoinIndex::Record::time) - records_.begin();
}

const JoinIndex::Record* Candidates::next() {
  while (true) {
    if (tie_.empty() && before_ > 0) {
      const JoinIndex::Records earlier = records_.first(before_);
      before_ = std::ranges::lower_bound(earlier, earlier.back().time, {}, &JoinIndex::Record::time) - earlier.begin();
      tie_ = earlier.subspan(before_);
    }
    const bool has_later = after_ < records_.size();
    if (tie_.empty() && !has_later) return nullptr;
    const bool takes_earlier =
        !tie_.empty() && (!has_later || Int128{time_} - tie_[0].time <= Int128{records_[after_].time} - time_);
    const JoinIndex::Record* record = takes_earlier ? std::exchange(tie_, tie_.subspan(1)).data() : &records_[after_++];
    if (record->number < visible_) return record;
  }
}

JoinMatcher::JoinMatcher(const JoinShape& shape, Output& output, Report& report)
    : spec_(shape.spec),
      first_count_(shape.first.size()),
      stops_at_first_(spec_.one || spec_.kind == JoinKind::Semi || spec_.kind == JoinKind::Anti),
      has_condition_(!shape.node.condition->is_true()),
      stored_(*shape.stored),
      evaluator_(concatenated(shape.first, shape.second), report),
      condition_(evaluator_.compile(shape.node.condition)),
      emitter_(output, concatenated(shape.first, shape.second)) {
  emitter_.before_send = [this](Batch& pairs) {
    stored_.load(partners_, 0, std::span(emitter_.frame().columns).subspan(first_count_));
    if (has_condition_ && (is_probing_ || !stops_at_first_)) select_matches(pairs);
  };
  emitter_.after_send = [this] { partners_.clear(); };
}

void JoinMatcher::add_pair(Row row, const JoinIndex::Record* record) {
  records_[emitter_.repeat(row)] = record;
  partners_.push_back(record ? record->row : nullptr);
}

Rows JoinMatcher::test_pairs(const Batch& pairs) {
  size_t count = 0;
  for (const Row pair : pairs.rows) {
    passed_[count] = pair;
    count += records_[pair] != nullptr;
  }
  return evaluator_.select(condition_, evaluator_.begin(pairs.columns, {passed_.data(), count}), passed_.data()).rows;
}

void JoinMatcher::select_matches(Batch& pairs) {
  std::array<bool, kBatchCapacity> holds{};
  for (const Row pair : test_pairs(pairs)) holds[pair] = true;
  size_t count = 0;
  for (const Row pair : pairs.rows) {
    const JoinIndex::Record*& first = first_match_[emitter_.source_of(pair)];
    if (holds[pair] && !first) first = records_[pair];
    // A left join follows a row's candidates with an empty one, which stands if none of them matched.
    if (records_[pair] ? holds[pair] : !first) passed_[count++] = pair;
  }
  pairs.rows = {passed_.data(), is_probing_ ? 0 : count};
}

// Tries one candidate of every row, then two more of those still unmatched, and so on: at most twice the work needed.
void JoinMatcher::find_first_matches(const Batch& batch, Candidates* candidates) {
  is_probing_ = true;
  unresolved_.assign(batch.rows.begin(), batch.rows.end());
  for (size_t round = 1; !unresolved_.empty(); round = std::min(2 * round, kBatchCapacity)) {
    std::erase_if(unresolved_, [&](Row row) {
      for (size_t i = 0; i < round; ++i) {
        const JoinIndex::Record* record = first_match_[row] ? nullptr : candidates[row].next();
        if (!record) return true;
        add_pair(row, record);
      }
      return false;
    });
    emitter_.flush();
  }
  is_probing_ = false;
}

void JoinMatcher::match(const Batch& input, Candidates* candidates) {
  emitter_.repeat_from(input, first_count_);
  for (const Row row : input.rows)
    first_match_[row] = stops_at_first_ && !has_condition_ ? candidates[row].next() : nullptr;
  if (stops_at_first_ && has_condition_) find_first_matches(input, candidates);
  const auto emit_first = [&](Row row) {
    const bool is_kept = spec_.kind == JoinKind::Left || (spec_.kind == JoinKind::Anti) == !first_match_[row];
    if (is_kept) add_pair(row, first_match_[row]);
  };
  const auto emit_all = [&](Row row) {
    bool any = false;
    for (const JoinIndex::Record* record = nullptr; (record = candidates[row].next()); any = true)
      add_pair(row, record);
    if (spec_.kind == JoinKind::Left && (has_condition_ || !any)) add_pair(row, nullptr);
  };
  in_stream_order(
      input,
      [&](Rows rows) {
        for (const Row row : rows) stops_at_first_ ? emit_first(row) : emit_all(row);
      },
      [&](const Mark& mark) { emitter_.forward(mark); });
  emitter_.flush();
}

}  // namespace tq
