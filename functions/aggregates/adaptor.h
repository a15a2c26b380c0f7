// Builds an aggregate from a fold; see fold.h.
#pragma once

#include "functions/aggregates/moving.h"
#include "types/keep_rows.h"

namespace tq {

template <class Fold>
class FoldAggregate : public Aggregate {
  using Own = typename Fold::State;
  static_assert(alignof(Own) <= 8 && std::is_trivially_copyable_v<Own>);
  // The state of a fold's running() stand-in follows its own.
  static constexpr bool kHasStandIn = requires { &Fold::running; };
  static constexpr size_t kOwnSize = round_up(sizeof(Own), 8);

 public:
  explicit FoldAggregate(Fold fold) : fold_(std::move(fold)) {}

  size_t state_size() const override {
    if constexpr (kHasStandIn) return kOwnSize + round_up(sizeof(stand_in_state(nullptr)), 8);
    return kOwnSize;
  }
  bool uses_heap() const override {
    if constexpr (requires { fold_.uses_heap(); }) return fold_.uses_heap();
    return HoldsMemory<Fold>;
  }
  void destroy(State state, Heap& heap) const override {
    reset_state(fold_, own(state), heap);
    if constexpr (kHasStandIn) reset_state(fold_.running(), stand_in_state(state), heap);
  }

  void update(States states, std::span<const Column> args, Rows rows, AggregateContext& context) const override {
    const FoldInput<Fold> in(args);
    // Which rows are null cannot be predicted, so they are taken out with no branch.
    Row present[kBatchCapacity];
    if (!in.skips_none()) rows = {present, keep_flagged(rows, args[0].nulls, false, present)};
    if constexpr (requires { &Fold::update_run; }) {
#pragma GCC unroll 4
      for (const size_t row : rows) fold_.update(own(states[row]), in[row], context);
    } else {
      for (const size_t row : rows) fold_.update(own(states[row]), in[row], context);
    }
  }
  void update_one(State state, std::span<const Column> args, Rows rows, AggregateContext& context) const override {
    const FoldInput<Fold> in(args);
    // A local copy can live in registers.
    std::conditional_t<HoldsMemory<Fold>, Own&, Own> total = own(state);
    if (!HoldsMemory<Fold> && in.skips_none() && is_contiguous(rows)) {
      if constexpr (requires { &Fold::update_run; }) {
        fold_.update_run(total, in, rows.front(), rows.size());
      } else {
        for (size_t row = rows.front(), end = row + rows.size(); row < end; ++row)
          fold_.update(total, in[row], context);
      }
    } else {
      for (const Row row : rows) {
        if (!in.skips(row)) fold_.update(total, in[row], context);
      }
    }
    own(state) = total;
  }
  void merge(State earlier, State later, AggregateContext& context) const override {
    fold_.merge(own(earlier), own(later), context);
  }
  void finish(States states, Rows rows, ColumnBuffer& out, AggregateContext& context) const override {
    for (const Row row : rows) put_result(fold_.finish(own(states[row]), context), row, out, context.arena);
  }
  void running(States states, std::span<const Column> args, const bool* keep, Rows rows, ColumnBuffer& out,
               AggregateContext& context) const override {
    const auto run = [&]<class F>(const F& fold, size_t offset) {
      const FoldInput<F> in(args);
      for (const Row row : rows) {
        auto& state = *reinterpret_cast<typename F::State*>(states[row] + offset);
        if ((!keep || keep[row]) && !in.skips(row)) fold.update(state, in[row], context);
        put_result(fold.finish(state, context), row, out, context.arena);
      }
    };
    if constexpr (kHasStandIn) {
      run(fold_.running(), kOwnSize);
    } else {
      run(fold_, 0);
    }
  }
  std::unique_ptr<MovingAggregate> moving() const override { return make_moving(fold_); }

  void save(State state, std::string& out, AggregateContext& context) const override {
    save_state(fold_, own(state), out, context);
  }
  void load(State state, Bytes& in, AggregateContext& context) const override {
    load_state(fold_, own(state), in, context);
  }
  bool can_save_running() const override {
    if constexpr (kHasStandIn) return CanSave<decltype(fold_.running())>;
    return true;
  }
  void save_running(State state, std::string& out, AggregateContext& context) const override {
    if constexpr (!kHasStandIn) {
      save(state, out, context);
    } else if constexpr (CanSave<decltype(fold_.running())>) {
      save_state(fold_.running(), stand_in_state(state), out, context);
    }
  }
  void load_running(State state, Bytes& in, AggregateContext& context) const override {
    if constexpr (!kHasStandIn) {
      load(state, in, context);
    } else if constexpr (CanSave<decltype(fold_.running())>) {
      load_state(fold_.running(), stand_in_state(state), in, context);
    }
  }
  bool merges_exactly() const override {
    return requires { Fold::kMergesExactly; };
  }
  void shed([[maybe_unused]] State state, [[maybe_unused]] AggregateContext& context) const override {
    if constexpr (requires { &Fold::shed; }) fold_.shed(own(state), context);
  }

 private:
  static Own& own(State state) { return *reinterpret_cast<Own*>(state); }
  auto& stand_in_state(State state) const {
    return *reinterpret_cast<typename decltype(fold_.running())::State*>(state + kOwnSize);
  }

  Fold fold_;
};

template <class Fold>
AggregateOverload make_aggregate(Type result, Fold fold, std::vector<Type> parameters = {}, size_t heap_bytes = 0,
                                 bool grows = false) {
  return {result, std::make_shared<FoldAggregate<Fold>>(std::move(fold)), std::move(parameters), heap_bytes, grows};
}

using AggregateResolver = std::function<std::optional<AggregateOverload>(Arguments)>;

// Registers under the name that starts `signature`.
bool define_aggregate(const std::string& signature, std::string help, AggregateResolver resolve,
                      AggregateTraits traits = {});

// The value of an argument that must be a constant in a range. Throws ArgumentError with `requirement` if it is not.
double constant_number(Arguments args, size_t index, double least, double most, const std::string& requirement);

}  // namespace tq
