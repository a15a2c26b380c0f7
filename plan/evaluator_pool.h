// Evaluators of a few expressions, for kernels that need one of their own. Each is compiled once and then lent out,
// since several threads may run one kernel at once.
#pragma once

#include <mutex>

#include "plan/evaluator.h"

namespace tq {

class EvaluatorPool {
 public:
  struct Compiled {
    Compiled(const Exprs& inputs, Report& report) : report(&report), evaluator(inputs, report) {}
    // Of the expression of this number.
    Column evaluate(size_t index, Selection selection) { return evaluator.evaluate(steps[index], selection); }

    const Report* report;
    Evaluator evaluator;
    std::vector<Evaluator::Step*> steps;
  };
  struct Return {
    EvaluatorPool* pool;
    void operator()(Compiled* compiled) const {
      const std::lock_guard lock(pool->mutex_);
      pool->idle_.emplace_back(compiled);
    }
  };
  using Lease = std::unique_ptr<Compiled, Return>;

  // A value may be null, and is then never evaluated.
  EvaluatorPool(Exprs inputs, Exprs values) : inputs_(std::move(inputs)), values_(std::move(values)) {}

  Lease lease(Report& report) {
    {
      const std::lock_guard lock(mutex_);
      // Those of an earlier run count into its report.
      std::erase_if(idle_, [&](const auto& compiled) { return compiled->report != &report; });
      if (!idle_.empty()) {
        Lease lent(idle_.back().release(), {this});
        idle_.pop_back();
        return lent;
      }
    }
    auto made = std::make_unique<Compiled>(inputs_, report);
    for (const Expr value : values_) made->steps.push_back(value ? made->evaluator.compile(value) : nullptr);
    return {made.release(), {this}};
  }

 private:
  const Exprs inputs_;
  const Exprs values_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Compiled>> idle_;
};

}  // namespace tq
