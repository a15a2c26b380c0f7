// The base of the operators that keep state or make rows. They see only columns: regions evaluate the expressions.
#pragma once

#include "executor/runtime/output.h"
#include "executor/runtime/runtime.h"
#include "executor/state/key_layout.h"

namespace tq {

// The columns that an operator wants in each batch of one input.
struct Reads {
  Exprs columns;
  std::optional<KeyLayout> keys;      // if set, the batch brings packed keys too
  std::optional<KeyLayout> shares;    // if set, it brings their hashes
  bool shares_by_keys = false;        // or else those of `keys`
  const Sink* printed_for = nullptr;  // if set, the batch brings one column in their place: each row as its text

  // The column's place; it is added if new.
  size_t add(Expr column);
  std::vector<size_t> add(const Exprs& more);

 private:
  std::unordered_map<Expr, size_t> places_;  // of the first `placed_` columns
  size_t placed_ = 0;
};

class Operator {
 public:
  Operator(const Node& node, const Demand& demand, Runtime& runtime);
  virtual ~Operator() = default;

  virtual Receiver& input(size_t port) = 0;
  virtual const Reads& reads(size_t port) const { return reads_[port]; }
  // The columns of its batches: those of the first input that are needed later, which its reads start with too, then
  // its own.
  virtual const Exprs& emits() const { return emits_; }
  Output& output() { return output_; }
  virtual size_t peak_memory() const { return heap_.peak(); }
  virtual size_t peak_entries() const { return 0; }
  // Sends what it would if the input ended now, and goes on. For operators that emit only at the end.
  virtual void snapshot(Receiver& /*receiver*/) {}
  // For a join whose second input has ended: it takes that input anew. Returns false if it cannot.
  virtual bool forget_second_input() { return false; }

 protected:
  bool is_wanted(Expr column) const { return output_.demand().columns.contains(column); }

  const Node& node_;
  Runtime& runtime_;
  Heap heap_;
  Output output_;
  std::vector<Reads> reads_;
  Exprs emits_;
  size_t carried_;  // how many columns pass through
};

class UnaryOperator : public Operator, public Receiver {
 public:
  using Operator::Operator;
  Receiver& input(size_t) override { return *this; }
};

class KeyedOperator;

// One of the copies of a division.
struct Partition {
  size_t index = 0;
  size_t count = 1;
};

// One for each file of operators/.
// If `ranked`, the operator has a partition of the keys, so its rows say where they belong among the others'.
std::unique_ptr<KeyedOperator> make_aggregate(const Node& node, const Demand& demand, Runtime& runtime, bool ranked);
std::unique_ptr<KeyedOperator> make_running(const Node& node, const Demand& demand, Runtime& runtime);
std::unique_ptr<KeyedOperator> make_order(const Node& node, const Demand& demand, Runtime& runtime);
std::unique_ptr<KeyedOperator> make_session(const Node& node, const Demand& demand, Runtime& runtime);
std::unique_ptr<KeyedOperator> make_connections(const Node& node, const Demand& demand, Runtime& runtime);
std::unique_ptr<KeyedOperator> make_track(const Node& node, const Demand& demand, Runtime& runtime);
std::unique_ptr<KeyedOperator> make_moving(const Node& node, const Demand& demand, Runtime& runtime);
// Of windows that overlap, it gives records only those of the partition, though it closes all.
std::unique_ptr<KeyedOperator> make_time_window(const Node& node, const Demand& demand, Runtime& runtime,
                                                Partition partition = {});
std::unique_ptr<Operator> make_panes(const Node& node, const Demand& demand, Runtime& runtime);
std::unique_ptr<Operator> make_join(const Node& node, const Demand& demand, Runtime& runtime, bool ranked);
std::unique_ptr<Operator> make_union(const Node& node, const Demand& demand, Runtime& runtime);
std::unique_ptr<Operator> make_unnest(const Node& node, const Demand& demand, Runtime& runtime);
std::unique_ptr<Operator> make_rewrite(const Node& node, const Demand& demand, Runtime& runtime);
// A preview's result leaves its sink open. If it `prints_apart`, it has its region print the rows, where the sink
// allows.
std::unique_ptr<Operator> make_result(const Node& node, Runtime& runtime, bool is_preview, bool prints_apart);
// Sends the table's rows, with every column, and ends.
void send_table(const LookupTable& table, Receiver& receiver);

}  // namespace tq
