// The registry of aggregates.
//
// An aggregate keeps a fixed-size state for each group, in memory that the operator owns, and takes anything more
// from the operator's heap. Its methods work on a batch at a time. It skips rows whose first argument is null.
#pragma once

#include <memory>

#include "base/heap.h"
#include "types/function.h"

namespace tq {

using State = uint8_t*;

// The states of one aggregate in many groups: row i belongs to the state at `groups[i] + offset`, aligned to 8.
struct States {
  const State* groups = nullptr;
  size_t offset = 0;
  State operator[](size_t row) const { return groups[row] + offset; }
};

class SpillFile;

struct AggregateContext {
  Heap& heap;
  Arena& arena;  // for the bytes of results, which must not point into a state
  Report& report;
  SpillFile* spill = nullptr;  // where shed() has put values, if it has been called
};

// An aggregate over a queue of records. Each step takes amortised constant time, or logarithmic for a quantile.
class MovingAggregate {
 public:
  virtual ~MovingAggregate() = default;
  // A new state is all zero bytes.
  virtual size_t state_size() const = 0;
  // For each row in order: forgets the `leaving[row]` oldest records of its state, adds the row, and writes the
  // result. A row whose `keep` is false, or whose argument is null, takes a place in the queue but adds nothing.
  virtual void slide(States states, std::span<const Column> args, const bool* keep, const uint32_t* leaving, Rows rows,
                     ColumnBuffer& out, AggregateContext& context) const = 0;
  virtual void destroy(State state, Heap& heap) const = 0;

  // If it can, a state is saved and loaded as in Aggregate, though only within one run. If not, it is paged instead.
  virtual bool can_save() const { return false; }
  virtual void save(State /*state*/, std::string& /*out*/, AggregateContext& /*context*/) const {}
  virtual void load(State /*state*/, Bytes& /*in*/, AggregateContext& /*context*/) const {}
};

class Aggregate {
 public:
  virtual ~Aggregate() = default;

  // A new state is all zero bytes, and a state may be moved by copying its bytes.
  virtual size_t state_size() const = 0;
  // Whether states take memory from the heap. If not, destroy() need not be called.
  virtual bool uses_heap() const = 0;
  virtual void destroy(State state, Heap& heap) const = 0;

  // Rows come in order of arrival.
  virtual void update(States states, std::span<const Column> args, Rows rows, AggregateContext& context) const = 0;
  virtual void update_one(State state, std::span<const Column> args, Rows rows, AggregateContext& context) const = 0;
  // Adds to `earlier` the records of `later`, which stays as it is.
  virtual void merge(State earlier, State later, AggregateContext& context) const = 0;
  // Writes each row's result. The states stay usable.
  virtual void finish(States states, Rows rows, ColumnBuffer& out, AggregateContext& context) const = 0;
  // For each row in order: adds it, if `keep` is true, and writes the result so far.
  virtual void running(States states, std::span<const Column> args, const bool* keep, Rows rows, ColumnBuffer& out,
                       AggregateContext& context) const = 0;
  virtual std::unique_ptr<MovingAggregate> moving() const = 0;

  // A form of the state that another process can load. load() fills a new state, moves `in` past what it read, and
  // throws RunError if that is damaged.
  virtual void save(State state, std::string& out, AggregateContext& context) const = 0;
  virtual void load(State state, Bytes& in, AggregateContext& context) const = 0;

  // The same for a state that running() keeps, though only within one run.
  virtual bool can_save_running() const { return false; }
  virtual void save_running(State /*state*/, std::string& /*out*/, AggregateContext& /*context*/) const {}
  virtual void load_running(State /*state*/, Bytes& /*in*/, AggregateContext& /*context*/) const {}

  // Whether merge() gives to the last bit what update() would have. Only then may spilling merge partial states.
  virtual bool merges_exactly() const { return false; }

  // For a state that grows with its input: moves what it holds to `context.spill`, with no change to any result.
  virtual void shed(State /*state*/, AggregateContext& /*context*/) const {}
};

// What the planner may assume of an aggregate. Every default is the cautious answer.
struct AggregateTraits {
  bool ignores_order = false;     // but for ties and rounding, so that shares of the records can be merged in any order
  bool keeps_unit = false;        // the result is in the unit of the first argument
  bool counts = false;            // with no arguments, it gives the number of records
  std::string_view bounded_form;  // if it grows with its input: the aggregate to suggest instead
};

struct AggregateOverload {
  Type result = nullptr;
  std::shared_ptr<const Aggregate> aggregate;
  std::vector<Type> parameters;  // as in Overload
  // For planning: the most heap that a state takes, or, if `grows`, the heap taken for each distinct value.
  size_t heap_bytes = 0;
  bool grows = false;
  AggregateTraits traits;
};

struct AggregateFunction {
  std::string name;
  std::string signature;
  std::string help;
  std::function<std::optional<AggregateOverload>(Arguments)> resolve;
};

// As for functions.
bool register_aggregate(AggregateFunction function);
std::span<const AggregateFunction> find_aggregates(std::string_view name);
std::vector<const AggregateFunction*> all_aggregates();

}  // namespace tq
