#include "plan/evaluator.h"

#include "plan/selection.h"
#include "types/digest.h"

namespace tq {
namespace {

// Beyond these, constant columns are filled at each use, so that a huge query takes little memory.
constexpr size_t kMostKeptConstants = 64;
constexpr uint64_t kRowsBetweenReorders = 1 << 16;

}  // namespace

struct Evaluator::Step {
  struct Term {
    Step* step;
    float tried = 0;
    float passed = 0;
    float rank() const { return (step->expr->cost + 0.5F) * (tried + 2) / (tried - passed + 1); }
  };

  Expr expr = nullptr;
  // These spare each small batch of a large query the reading of the expression and its overload.
  ExprKind kind = expr->kind;
  const DigestField* digest_form = expr->overload ? expr->overload->from_digest.get() : nullptr;
  const Kernel* kernel = expr->overload ? &expr->overload->kernel : nullptr;
  SpareBuffers* spares = nullptr;  // of its type
  std::vector<Step*> args;
  std::vector<Column> arg_values;
  std::vector<Term> terms;  // of an `and`, in the order tried
  bool adaptive = false;
  uint64_t rows_since_reorder = 0;

  // A step that one other reads hands its buffer back after that read, unless it is pinned.
  size_t readers = 0;
  bool is_pinned = false;
  std::unique_ptr<ColumnBuffer> buffer;

  // `value` holds for the rows of one selection and those narrowed from it, or else for every row of the batch.
  Column value;
  SelectionId computed_for;
  bool holds_for_all_rows = false;
};

class Evaluator::ScratchRows {
 public:
  explicit ScratchRows(Evaluator& owner) : spare_(owner.spare_rows_) {
    if (spare_.empty()) spare_.push_back(std::make_unique<RowArray>());
    rows_ = std::move(spare_.back());
    spare_.pop_back();
  }
  ScratchRows(const ScratchRows&) = delete;
  ScratchRows& operator=(const ScratchRows&) = delete;
  ~ScratchRows() { spare_.push_back(std::move(rows_)); }
  Row* data() { return rows_->data(); }

 private:
  std::vector<std::unique_ptr<RowArray>>& spare_;
  std::unique_ptr<RowArray> rows_;
};

Evaluator::Evaluator(const Exprs& inputs, Report& report) : report_(report) {
  for (const Expr input : inputs) {
    if (input->kind == ExprKind::Column) by_expr_[input] = steps_.emplace_back(new Step{.expr = input}).get();
    inputs_.push_back(compile(input));
  }
}

Evaluator::~Evaluator() = default;

void Evaluator::define(Expr column, Expr value) { definitions_[column] = value; }

Evaluator::Step* Evaluator::compile(Expr expr, bool adaptive) {
  Step* step = compile_part(expr);
  step->is_pinned = true;
  step->adaptive |= adaptive;
  return step;
}

Evaluator::Step* Evaluator::compile_part(Expr expr) {
  while (expr->kind == ExprKind::Column && !by_expr_.contains(expr)) expr = definitions_.at(expr);
  Step*& step = by_expr_[expr];
  if (!step) {
    step = steps_.emplace_back(new Step{.expr = expr}).get();
    for (const Expr arg : expr->args) {
      Step* part = step->args.emplace_back(compile_part(arg));
      // These results may point into their arguments' buffers.
      if (expr->kind == ExprKind::Retype || expr->type->borrows()) part->is_pinned = true;
      if (expr->kind == ExprKind::And) step->terms.push_back({part});
    }
    if (expr->kind == ExprKind::Call) step->arg_values.resize(expr->args.size());
    if (expr->is_constant() && kept_constants_++ < kMostKeptConstants) step->is_pinned = true;
  }
  ++step->readers;
  return step;
}

Selection Evaluator::begin(std::span<const Column> inputs, Rows rows) {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    inputs_[i]->holds_for_all_rows = i < inputs.size();
    if (i < inputs.size()) inputs_[i]->value = inputs[i];
  }
  arena_.clear();
  lineage_.renew(0);
  return {rows, 0};
}

Selection Evaluator::narrow(Selection from, Rows rows) {
  if (rows.size() == from.rows.size()) return {rows, from.depth};
  lineage_.renew(from.depth + 1);
  return {rows, from.depth + 1};
}

bool Evaluator::is_current(const Step& step, Selection selection) const {
  return step.holds_for_all_rows || lineage_.descends(selection.depth, step.computed_for);
}

ColumnBuffer& Evaluator::buffer_for(Step& step) {
  if (!step.buffer) {
    if (!step.spares) step.spares = &spare_buffers_[step.expr->type];
    SpareBuffers& spare = *step.spares;
    if (spare.empty()) {
      step.buffer = std::make_unique<ColumnBuffer>(step.expr->type);
    } else {
      step.buffer = std::move(spare.back());
      spare.pop_back();
    }
  }
  step.buffer->set_never_null(false);
  return *step.buffer;
}

void Evaluator::release(Step& step) {
  if (step.readers > 1 || step.is_pinned || !step.buffer) return;
  step.spares->push_back(std::move(step.buffer));
  step.holds_for_all_rows = false;
  step.computed_for = {};
}

Call Evaluator::call_for(Step& step, Selection selection) {
  for (size_t i = 0; i < step.args.size(); ++i) step.arg_values[i] = evaluate(step.args[i], selection);
  return {step.arg_values, selection.rows, arena_, report_};
}

void Evaluator::release_args(Step& step) {
  for (Step* arg : step.args) release(*arg);
}

Column Evaluator::evaluate(Step* step, Selection selection) {
  if (selection.rows.empty()) return {step->expr->type, kNoNulls};
  if (is_current(*step, selection) || compute_from_digest(*step, selection)) {
    if (step->value.digest) step->value.digest->write_packets(selection.rows);
    return step->value;
  }
  if (step->kind == ExprKind::Retype) {
    step->value = evaluate(step->args[0], selection);
    step->value.type = step->expr->type;
  } else {
    compute(*step, selection);
    step->value = step->buffer->view();
  }
  step->computed_for = lineage_.at(selection.depth);
  return step->value;
}

// Returns false if the step has no form that serves.
bool Evaluator::compute_from_digest(Step& step, Selection selection) {
  const DigestField* field = step.digest_form;
  const Digest* digest = field && step.args[0]->holds_for_all_rows ? step.args[0]->value.digest : nullptr;
  if (!digest) return false;
  const bool is_whole = field->suits(*digest, selection.rows.size());
  if (!is_whole && !(field->compute_rows && digest->has_headers && digest->has_unwritten_packets())) return false;
  if (field->array) {
    step.value = {step.expr->type, digest->*field->array};
  } else {
    ColumnBuffer& out = buffer_for(step);
    is_whole ? field->compute(*digest, out.cell(0), out.nulls())
             : field->compute_rows(*digest, selection.rows, out.cell(0), out.nulls());
    out.set_never_null(!field->may_be_null);
    step.value = out.view();
  }
  step.computed_for = lineage_.at(is_whole ? 0 : selection.depth);
  return true;
}

void Evaluator::compute(Step& step, Selection selection) {
  const Expr expr = step.expr;
  if (step.kind == ExprKind::Constant) {
    ColumnBuffer& out = buffer_for(step);
    visit_storage(expr->type->storage,
                  [&]<class T>(T) { std::fill_n(out.as<T>(), kBatchCapacity, expr->constant.as<T>()); });
    std::fill_n(out.nulls(), kBatchCapacity, expr->is_null());
    out.set_never_null(!expr->is_null());
    step.holds_for_all_rows = true;
  } else if (step.kind == ExprKind::Call) {
    const Call call = call_for(step, selection);
    (*step.kernel)(call, buffer_for(step));
    release_args(step);
  } else if (step.kind == ExprKind::If || step.kind == ExprKind::Coalesce) {
    compute_choice(step, selection);
  } else {
    ScratchRows scratch(*this);
    const Rows passed = select(&step, selection, scratch.data()).rows;
    ColumnBuffer& out = buffer_for(step);
    out.set_never_null(true);
    bool* cells = out.as<bool>();
    for (const Row row : selection.rows) cells[row] = false;
    for (const Row row : passed) cells[row] = true;
  }
}

void Evaluator::compute_choice(Step& step, Selection selection) {
  const bool is_if = step.kind == ExprKind::If;
  const Column first = evaluate(step.args[0], selection);
  const uint8_t* flags = is_if ? first.as<uint8_t>() : first.nulls;
  ColumnBuffer& out = buffer_for(step);
  ScratchRows scratch(*this);
  for (const bool flag : {true, false}) {
    const Selection side = narrow(selection, rows_flagged(selection.rows, flags, flag, scratch.data()));
    if (side.rows.empty()) continue;
    Step* source = step.args[is_if ? 2 - flag : flag];
    copy_rows(evaluate(source, side), side.rows, out);
  }
  release_args(step);
}

Selection Evaluator::select(Step* step, Selection selection, Row* buffer) {
  if (selection.rows.empty()) return selection;
  const auto flagged = [&](const uint8_t* flags, bool wanted) {
    return narrow(selection, rows_flagged(selection.rows, flags, wanted, buffer));
  };
  if (is_current(*step, selection)) return flagged(step->value.as<uint8_t>(), true);
  if (compute_from_digest(*step, selection)) {
    const Selection passed = flagged(step->value.as<uint8_t>(), true);
    release(*step);
    return passed;
  }
  if (step->kind == ExprKind::And) return select_all(*step, selection, buffer);
  if (step->kind == ExprKind::IsNull) return flagged(evaluate(step->args[0], selection).nulls, true);
  if (step->kind == ExprKind::Not && step->args[0]->kind == ExprKind::IsNull) {
    return flagged(evaluate(step->args[0]->args[0], selection).nulls, false);
  }
  if (step->kind == ExprKind::Not || step->kind == ExprKind::Or) {
    ScratchRows scratch(*this);
    const Rows left_out = step->kind == ExprKind::Not
                              ? select(step->args[0], selection, scratch.data()).rows
                              : Rows(scratch.data(), reject_any(*step, selection, scratch.data()));
    return narrow(selection, rows_without(selection.rows, left_out, buffer));
  }
  if (step->kind == ExprKind::Call && step->expr->overload->select) {
    const size_t count = step->expr->overload->select(call_for(*step, selection), buffer);
    release_args(*step);
    return narrow(selection, {buffer, count});
  }
  const Selection passed = flagged(evaluate(step, selection).as<uint8_t>(), true);
  release(*step);
  return passed;
}

Selection Evaluator::select_all(Step& step, Selection selection, Row* buffer) {
  if (step.adaptive && (step.rows_since_reorder += selection.rows.size()) >= kRowsBetweenReorders) {
    step.rows_since_reorder = 0;
    std::ranges::stable_sort(step.terms, {}, &Step::Term::rank);
    for (Step::Term& term : step.terms) {
      term.tried *= 0.75F;
      term.passed *= 0.75F;
    }
  }
  for (Step::Term& term : step.terms) {
    if (selection.rows.empty()) break;
    term.tried += static_cast<float>(selection.rows.size());
    selection = select(term.step, selection, buffer);
    term.passed += static_cast<float>(selection.rows.size());
  }
  return selection;
}

size_t Evaluator::reject_any(Step& step, Selection selection, Row* rejected) {
  ScratchRows scratch(*this);
  for (Step* term : step.args) {
    const Rows passed = select(term, selection, scratch.data()).rows;
    selection = narrow(selection, rows_without(selection.rows, passed, rejected));
    if (selection.rows.empty()) break;
  }
  return selection.rows.size();
}

}  // namespace tq
