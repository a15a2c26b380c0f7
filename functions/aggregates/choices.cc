// The aggregates that choose among their records: min, max, first, last, diff, arg_min, arg_max, and prev().
#include "functions/aggregates/adaptor.h"
#include "functions/numbers.h"

namespace tq {
namespace {

// A copy of a value of any type: in place if it takes 8 bytes, else in the heap.
struct Kept {
  uint64_t word;
  uint64_t size;  // 0 for null
};

class Keeper {
 public:
  explicit Keeper(Type type) : type_(type) {}

  Type type() const { return type_; }
  bool uses_heap() const { return type_->width > 8; }
  const void* get(const Kept& kept) const {
    return !kept.size ? nullptr : uses_heap() ? load<void*>(&kept.word) : &kept.word;
  }
  // `cell` may be null.
  void set(Kept& kept, const void* cell, Heap& heap) const {
    if (uses_heap()) return set_in_heap(kept, cell, heap);
    kept = !cell ? Kept{} : Kept{type_->width == 8 ? load<uint64_t>(cell) : load<uint8_t>(cell), 8};
  }
  void save(const Kept& kept, std::string& out) const {
    write_varint(kept.size != 0, out);
    if (kept.size) write_cell(type_, get(kept), out);
  }
  void load_from(Bytes& in, Kept& kept, AggregateContext& context) const {
    if (!read_varint(in)) return;
    void* cell = context.arena.allocate(type_->width);
    read_cell(type_, in, cell, context.arena);
    set(kept, cell, context.heap);
  }

 private:
  void set_in_heap(Kept& kept, const void* cell, Heap& heap) const {
    // The last() of a string mostly gets the one that it has.
    if (cell && kept.size && type_->storage == Storage::Bytes && load<Bytes>(cell) == load<Bytes>(get(kept))) return;
    Kept copy{};
    if (cell) {
      copy.size = type_->width + borrowed_size(type_, cell);
      auto* block = static_cast<uint8_t*>(heap.take(copy.size));
      std::memcpy(block, cell, type_->width);
      copy_borrowed(type_, block, block + type_->width);
      store(&copy.word, block);
    }
    if (kept.size) heap.give_back(load<void*>(&kept.word), kept.size);
    kept = copy;
  }

  Type type_;
};

// min() and max() of 64-bit integers: the greatest of the values after flipping some of their bits.
struct IntegerExtreme {
  static constexpr bool kMergesExactly = true;
  struct State {
    uint64_t greatest;
    uint64_t seen;
  };
  using Input = uint64_t;
  void update(State& state, uint64_t x, AggregateContext&) const { state = {std::max(state.greatest, x ^ flip), 1}; }
  void merge(State& state, const State& later, AggregateContext&) const {
    state = {std::max(state.greatest, later.greatest), state.seen | later.seen};
  }
  std::optional<uint64_t> finish(const State& state, AggregateContext&) const {
    return state.seen ? std::optional(state.greatest ^ flip) : std::nullopt;
  }
  uint64_t flip;
};

enum class Preference : uint8_t { First, Last, Least, Greatest };

bool is_preferred(Preference preference, Type type, const void* later, const void* earlier) {
  if (!later || !earlier) return later;
  if (preference == Preference::First || preference == Preference::Last) return preference == Preference::Last;
  return compare_cells(type, later, earlier) * (preference == Preference::Least ? -1 : 1) > 0;
}

struct Choice {
  static constexpr bool kMergesExactly = true;
  using State = Kept;
  using Input = Record;
  void offer(State& state, const void* cell, Heap& heap) const {
    if (is_preferred(preference, keeper.type(), cell, keeper.get(state))) keeper.set(state, cell, heap);
  }
  void update(State& state, Record record, AggregateContext& context) const {
    if (preference != Preference::First || !state.size) offer(state, record.cell(0), context.heap);
  }
  void merge(State& state, const State& later, AggregateContext& context) const {
    offer(state, keeper.get(later), context.heap);
  }
  AnyCell finish(const State& state, AggregateContext&) const { return {keeper.get(state)}; }
  bool uses_heap() const { return keeper.uses_heap(); }
  void destroy(State& state, Heap& heap) const { keeper.set(state, nullptr, heap); }
  void save(const State& state, std::string& out, AggregateContext&) const { keeper.save(state, out); }
  void load(State& state, Bytes& in, AggregateContext& context) const { keeper.load_from(in, state, context); }
  Preference preference;
  Keeper keeper;
};

// first() and last() of a value that is kept in place, with no branch on the data.
template <class T>
struct WordChoice : Choice {
  using Input = T;
  void update(State& state, T x, AggregateContext&) const {
    const uint64_t keeps = -uint64_t{preference == Preference::First} & -uint64_t{state.size != 0};
    state = {(state.word & keeps) | (x & ~keeps), 8};
  }
};

// What the folds that keep two values share. The result is the first.
struct KeptPair {
  struct State {
    Kept result;
    Kept other;
  };
  using Input = Record;
  AnyCell finish(const State& state, AggregateContext&) const { return {result.get(state.result)}; }
  bool uses_heap() const { return result.uses_heap() || other.uses_heap(); }
  void destroy(State& state, Heap& heap) const {
    result.set(state.result, nullptr, heap);
    other.set(state.other, nullptr, heap);
  }
  void save(const State& state, std::string& out, AggregateContext&) const {
    result.save(state.result, out);
    other.save(state.other, out);
  }
  void load(State& state, Bytes& in, AggregateContext& context) const {
    result.load_from(in, state.result, context);
    other.load_from(in, state.other, context);
  }
  Keeper result;
  Keeper other;
};

struct ChoiceBy : KeptPair {
  static constexpr bool kMergesExactly = true;
  void offer(State& state, const void* value, const void* by, Heap& heap) const {
    if (!is_preferred(preference, other.type(), by, other.get(state.other))) return;
    result.set(state.result, value, heap);
    other.set(state.other, by, heap);
  }
  void update(State& state, Record record, AggregateContext& context) const {
    offer(state, record.cell(0), record.cell(1), context.heap);
  }
  void merge(State& state, const State& later, AggregateContext& context) const {
    offer(state, result.get(later.result), other.get(later.other), context.heap);
  }
  Preference preference;
};

// Only ever run through running(), so it is never merged.
struct Previous : KeptPair {
  static constexpr bool kTakesNulls = true;
  void update(State& state, Record record, AggregateContext& context) const {
    std::swap(state.result, state.other);
    other.set(state.other, record.cell(0), context.heap);
  }
  void merge(State&, const State&, AggregateContext&) const { throw std::logic_error("prev() cannot be merged"); }
};

struct Difference {
  static constexpr bool kMergesExactly = true;
  struct State {
    uint64_t first;
    uint64_t last;
    uint64_t seen;
  };
  using Input = uint64_t;
  void update(State& state, uint64_t x, AggregateContext&) const { state = {state.seen ? state.first : x, x, 1}; }
  void merge(State& state, const State& later, AggregateContext&) const {
    if (later.seen) state = {state.seen ? state.first : later.first, later.last, 1};
  }
  std::optional<int64_t> finish(const State& state, AggregateContext& context) const {
    if (!state.seen) return std::nullopt;
    if (read.storage != Storage::Float) {
      return narrow(read.integer(state.last) - read.integer(state.first), kInt, context.report);
    }
    const auto difference = if_finite(std::bit_cast<double>(state.last) - std::bit_cast<double>(state.first));
    return difference ? std::optional(std::bit_cast<int64_t>(*difference)) : std::nullopt;
  }
  NumberReader read;
};

size_t typical_heap_bytes(Type type) { return type->width <= 8 ? 0 : type->width + (type->borrows() ? 64 : 0); }

AggregateResolver choice_resolver(Preference preference) {
  return [preference](Arguments args) -> std::optional<AggregateOverload> {
    if (args.size() != 1) return std::nullopt;
    const Type type = args[0].type;
    if (preference >= Preference::Least && (type->storage == Storage::Int || type->storage == Storage::UInt)) {
      const uint64_t sign = type->storage == Storage::Int ? 1ULL << 63 : 0;
      return make_aggregate(type, IntegerExtreme{preference == Preference::Least ? ~sign : sign});
    }
    const Choice choice{preference, Keeper(type)};
    if (preference <= Preference::Last && type->width == 8) return make_aggregate(type, WordChoice<uint64_t>{choice});
    if (preference <= Preference::Last && type->width == 1) return make_aggregate(type, WordChoice<uint8_t>{choice});
    return make_aggregate(type, choice, {}, typical_heap_bytes(type));
  };
}

AggregateResolver choice_by_resolver(Preference preference) {
  return [preference](Arguments args) -> std::optional<AggregateOverload> {
    if (args.size() != 2) return std::nullopt;
    return make_aggregate(args[0].type, ChoiceBy{{Keeper(args[0].type), Keeper(args[1].type)}, preference}, {},
                          typical_heap_bytes(args[0].type) + typical_heap_bytes(args[1].type));
  };
}

std::optional<AggregateOverload> resolve_previous(Arguments args) {
  if (args.size() != 1) return std::nullopt;
  const Type type = args[0].type;
  return make_aggregate(type, Previous{{Keeper(type), Keeper(type)}}, {}, 2 * typical_heap_bytes(type));
}

std::optional<AggregateOverload> resolve_difference(Arguments args) {
  if (args.size() != 1) return std::nullopt;
  const Type type = args[0].type;
  if (!type->is_number() && type != kTime && type != kDuration) return std::nullopt;
  return make_aggregate(type == kTime ? kDuration : type == kUInt ? kInt : type, Difference{NumberReader(type)});
}

const bool kChoicesDefined[] = {
    define_aggregate("min(x)", "The least value", choice_resolver(Preference::Least),
                     {.ignores_order = true, .keeps_unit = true}),
    define_aggregate("max(x)", "The greatest value", choice_resolver(Preference::Greatest),
                     {.ignores_order = true, .keeps_unit = true}),
    define_aggregate("first(x)", "The first value that is not null", choice_resolver(Preference::First),
                     {.keeps_unit = true}),
    define_aggregate("last(x)", "The last value that is not null", choice_resolver(Preference::Last),
                     {.keeps_unit = true}),
    define_aggregate("diff(x)", "The last value minus the first", resolve_difference),
    define_aggregate("arg_min(x, by)", "x at the first record with the least `by`",
                     choice_by_resolver(Preference::Least), {.ignores_order = true}),
    define_aggregate("arg_max(x, by)", "x at the first record with the greatest `by`",
                     choice_by_resolver(Preference::Greatest), {.ignores_order = true}),
    define_aggregate("_prev(x)", "", resolve_previous, {.keeps_unit = true}),
};

}  // namespace
}  // namespace tq
