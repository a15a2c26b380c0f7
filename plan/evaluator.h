// Evaluates expressions over a batch, one kernel at a time, and only for the rows that need them.
//
// A value is computed once for each batch: it stays good for the selection that it was computed for and for every
// selection narrowed from that one. Selections must be used depth first: narrowing a selection ends the life of those
// that were narrowed from it before.
#pragma once

#include <array>
#include <map>

#include "plan/expr.h"

namespace tq {

struct Selection {
  Rows rows;
  size_t depth = 0;
};

class Evaluator {
 public:
  struct Step;

  // `inputs` are the columns that each batch brings, in order. Any that are not plain columns come last, and are
  // computed if a batch lacks them.
  Evaluator(const Exprs& inputs, Report& report);
  Evaluator(const Evaluator&) = delete;
  Evaluator& operator=(const Evaluator&) = delete;
  ~Evaluator();

  // All of these come before the first batch. An adaptive `and` reorders its terms by their observed selectivity.
  Step* compile(Expr expr, bool adaptive = false);
  void define(Expr column, Expr value);

  Selection begin(std::span<const Column> inputs, Rows rows);
  // Valid until the next begin().
  Column evaluate(Step* step, Selection selection);
  // The rows that pass, written to `buffer`, which may hold the selection's own rows.
  Selection select(Step* step, Selection selection, Row* buffer);

 private:
  using RowArray = std::array<Row, kBatchCapacity>;
  using SpareBuffers = std::vector<std::unique_ptr<ColumnBuffer>>;
  class ScratchRows;

  // Names a selection for good. The default names none.
  struct SelectionId {
    size_t depth = 0;
    uint64_t serial = 0;
  };
  // The selections that are alive: the batch's rows at depth 0, and at each further depth the last that was narrowed
  // from the one before.
  class Lineage {
   public:
    // Replaces the selection at this depth by a new one, which outdates every value computed for the old.
    void renew(size_t depth) {
      if (serials_.size() == depth) serials_.emplace_back();
      serials_[depth] = ++last_serial_;
    }
    SelectionId at(size_t depth) const { return {depth, serials_[depth]}; }
    // Whether the selection at `depth` is `other`, or was narrowed from it.
    bool descends(size_t depth, SelectionId other) const {
      return other.depth <= depth && serials_[other.depth] == other.serial;
    }

   private:
    std::vector<uint64_t> serials_;
    uint64_t last_serial_ = 0;
  };

  Step* compile_part(Expr expr);
  Selection narrow(Selection from, Rows rows);
  bool is_current(const Step& step, Selection selection) const;
  ColumnBuffer& buffer_for(Step& step);
  void release(Step& step);
  Call call_for(Step& step, Selection selection);
  void release_args(Step& step);
  bool compute_from_digest(Step& step, Selection selection);
  void compute(Step& step, Selection selection);
  void compute_choice(Step& step, Selection selection);
  Selection select_all(Step& step, Selection selection, Row* buffer);
  size_t reject_any(Step& step, Selection selection, Row* rejected);

  Report& report_;
  std::deque<std::unique_ptr<Step>> steps_;
  std::unordered_map<Expr, Step*> by_expr_;
  ExprMap definitions_;
  std::vector<Step*> inputs_;
  size_t kept_constants_ = 0;
  Arena arena_;
  Lineage lineage_;
  std::map<Type, SpareBuffers> spare_buffers_;
  std::vector<std::unique_ptr<RowArray>> spare_rows_;
};

}  // namespace tq
