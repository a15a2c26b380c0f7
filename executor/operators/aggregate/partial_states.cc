// The two kinds of `agg` that deal in partial states, and the choice among the kinds.
#include "executor/operators/aggregate/aggregate.h"

namespace tq {
namespace {

// Each aggregate's one argument is a saved state: from a stored part, or from a PreAggregate.
class MergingAggregate final : public AggregateOperator {
 public:
  MergingAggregate(const Node& node, const Demand& demand, Runtime& runtime, bool ranked, AggregateSet::Input input)
      : AggregateOperator(node, demand, runtime, ranked, input), input_(input) {}

  Maker replacement_maker() const override {
    return [&node = node_, demand = own_demand(), &runtime = runtime_, input = input_] {
      return std::make_unique<MergingAggregate>(node, demand, runtime, true, input);
    };
  }
  std::vector<Type> spilled_types() const override {
    std::vector<Type> types = types_of(reads_[0].columns);
    for (const AggregateSet::Item& item : aggregates_.items()) types[item.arg_columns[0]] = type_of(Kind::Bytes);
    return types;
  }

 private:
  void update(const Batch& batch, Rows rows, Entry only) override {
    scratch_.clear();
    AggregateContext context = this->context(scratch_);
    for (const AggregateSet::Item& item : aggregates_.items()) {
      for (const Row row : rows) {
        Bytes saved = batch.columns[item.arg_columns[0]].as<Bytes>()[row];
        loaded_.assign(item.aggregate->state_size() / 8 + 1, 0);
        const auto later = reinterpret_cast<State>(loaded_.data());
        item.aggregate->load(later, saved, context);
        item.aggregate->merge((only ? only : entries_[row]) + payload_offset_ + item.offset, later, context);
        item.aggregate->destroy(later, heap_);
      }
    }
  }

  const AggregateSet::Input input_;
  std::vector<uint64_t> loaded_;
};

// When it has no room, it writes out all its groups as partial states and starts afresh, which is far less than the
// records would be. From then on every group ends that way, and its replacements merge them.
class PreAggregate final : public AggregateOperator {
 public:
  using AggregateOperator::AggregateOperator;

  Maker replacement_maker() const override {
    return [&node = node_, demand = own_demand(), &runtime = runtime_] {
      return std::make_unique<MergingAggregate>(node, demand, runtime, true, AggregateSet::Input::States);
    };
  }
  std::vector<Type> spilled_types() const override {
    std::vector<Type> types = types_of(std::span(reads_[0].columns).first(key_columns_));
    types.resize(key_columns_ + aggregates_.items().size(), type_of(Kind::Bytes));
    return types;
  }
  void spill(SpillTarget& target, bool /*may_move*/) override {
    if (!std::exchange(target_, &target)) {
      partials_ = {.frame = &frame_.emplace(spilled_types()),
                   .first_aggregate = key_columns_,
                   .as_states = true,
                   .is_bulky = aggregates_.uses_heap()};
      for (size_t key = 0; key < layout_->key_count(); ++key) partials_.keys.emplace_back(layout_->column_of(key), key);
    }
    write_all();
  }

 private:
  void emit(Entry entry, Stamp stamp, Sequence cause) override {
    if (!target_) return AggregateOperator::emit(entry, stamp, cause);
    hashes_[frame_->add_row({now_.epoch, 0, 0}, {next_rank(entry)})] =
        target_->hash_of(reinterpret_cast<uint64_t*>(entry));
    if (add_group_row(partials_, entry) || frame_->room() == 0) write_partials();
  }

  void flush() override {
    if (target_) write_partials();
    AggregateOperator::flush();
  }

  void write_partials() {
    fill(partials_);
    const Batch batch = frame_->view();
    target_->add_rows(batch, batch.rows, hashes_.data());
    frame_->clear();
    for (const Entry entry : partials_.groups) {
      release_group(entry);
      if (!is_clearing_) groups_->erase(entry);
    }
    partials_.groups.clear();
  }

  void write_all() {
    is_clearing_ = true;
    groups_->for_each([&](Entry entry) { emit(entry, now_, {}); });
    write_partials();
    groups_->clear();
    is_clearing_ = false;
  }

  void pass_time(Stamp stamp) override { target_&& stamp.is_end() ? write_all() : AggregateOperator::pass_time(stamp); }

  SpillTarget* target_ = nullptr;
  std::optional<Frame> frame_;
  GroupRows partials_;
  std::array<uint64_t, kBatchCapacity> hashes_{};
  bool is_clearing_ = false;
};

}  // namespace

std::unique_ptr<KeyedOperator> make_aggregate(const Node& node, const Demand& demand, Runtime& runtime, bool ranked) {
  if (node.as<AggregateSpec>()->merges_states)
    return std::make_unique<MergingAggregate>(node, demand, runtime, ranked, AggregateSet::Input::Arguments);
  // A state that can grow without limit is shed instead. One that merging would round differently goes on from records.
  const auto suits_partial_states = [&](const AggregateCall& call) {
    return !demand.columns.contains(call.output) || (!call.overload.grows && call.overload.aggregate->merges_exactly());
  };
  if (std::ranges::all_of(node.aggregates, suits_partial_states))
    return std::make_unique<PreAggregate>(node, demand, runtime, ranked);
  return std::make_unique<AggregateOperator>(node, demand, runtime, ranked);
}

}  // namespace tq
