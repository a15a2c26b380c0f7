// A fold is the small struct from which make_aggregate() builds an aggregate, with its running and moving forms.
//
//   struct State { ... };                        // starts as zero bytes, and is moved by copying them
//   using Input = int64_t;                       // the first argument's cell, or Record for all the arguments
//   void update(State&, Input, AggregateContext&) const;            // not called for a null first argument
//   void merge(State& earlier, const State& later, AggregateContext&) const;
//   R finish(const State&, AggregateContext&) const;                // a cell, an optional one, or an AnyCell
//
// Optional members:
//   remove(State&, Ticket, AggregateContext&)    forgets the oldest record; update() then returns its Ticket
//   update_run(State&, in, first, count)         a quicker update() for rows in a row of a FoldInput
//   moving(), running()                          another fold to use in that role; without save() and load() it
//                                                is paged instead of spilled. It needs no merge() if it has remove()
//   destroy(State&, Heap&), save(), load()       for a state that holds memory of the heap
//   save_ticket(Ticket, out), reload(State&, in, AggregateContext&)
//                                                for a state that holds memory and has remove(): write a record, and
//                                                add it again as update() did
//   kMergesExactly                               as merges_exactly() in Aggregate
//   uses_heap(), shed()                          as in Aggregate
//   kTakesNulls                                  update() sees nulls too, as zero cells
#pragma once

#include "functions/lift.h"
#include "types/aggregate.h"
#include "types/cell_ops.h"

namespace tq {

// States are aligned to 8 bytes only.
using StateInt128 [[gnu::aligned(8)]] = Int128;
using StateUInt128 [[gnu::aligned(8)]] = UInt128;

// One row of the arguments.
struct Record {
  std::span<const Column> args;
  size_t row;

  // Null if the value is.
  const void* cell(size_t arg) const { return args[arg].nulls[row] ? nullptr : args[arg].cell(row); }
};

// A result of any type, which may point into the state; null if it is.
struct AnyCell {
  const void* cell;
};
void put_result(const AnyCell& result, size_t row, ColumnBuffer& out, Arena& arena);

// Reads a fold's input from the arguments.
template <class Fold>
class FoldInput {
 public:
  using Input = typename Fold::Input;

  explicit FoldInput(std::span<const Column> args)
      : args_(args), cells_(args.empty() ? nullptr : args[0].data), nulls_(args.empty() ? kNoNulls : args[0].nulls) {}

  bool skips_none() const { return kTakesNulls || nulls_ == kNoNulls; }
  bool skips(size_t row) const { return !kTakesNulls && nulls_[row]; }
  Input operator[](size_t row) const {
    if constexpr (std::is_same_v<Input, Record>) {
      return {args_, row};
    } else {
      return static_cast<const Input*>(cells_)[row];
    }
  }

 private:
  static constexpr bool kTakesNulls = requires { Fold::kTakesNulls; };

  std::span<const Column> args_;
  const void* cells_;
  const uint8_t* nulls_;
};

template <class Fold>
concept HoldsMemory = requires {
  &Fold::destroy;
};

template <class Fold>
concept CanSave = !HoldsMemory<Fold> || requires {
  &Fold::save;
};

template <class Fold>
void save_state(const Fold& fold, typename Fold::State& state, std::string& out, AggregateContext& context) {
  if constexpr (HoldsMemory<Fold>) {
    fold.save(state, out, context);
  } else {
    out.append(reinterpret_cast<const char*>(&state), sizeof state);
  }
}

template <class Fold>
void load_state(const Fold& fold, typename Fold::State& state, Bytes& in, AggregateContext& context) {
  if constexpr (HoldsMemory<Fold>) {
    fold.load(state, in, context);
  } else {
    std::memcpy(static_cast<void*>(&state), read_bytes(in, sizeof state).data, sizeof state);
  }
}

// Leaves the state as new.
template <class Fold>
void reset_state(const Fold& fold, typename Fold::State& state, Heap& heap) {
  if constexpr (HoldsMemory<Fold>) fold.destroy(state, heap);
  state = {};
}

}  // namespace tq
