#include "plan/list_filter.h"

#include <fmt/core.h>

#include "base/hash.h"
#include "plan/evaluator.h"
#include "types/cell_ops.h"
#include "types/list_writer.h"

namespace tq {
namespace {

// Makes a condition one over inputs of its own: the element, and each largest part that is the same for all elements.
class ElementCondition {
 public:
  ElementCondition(ExprPool& pool, Expr list, Expr element) : args{list}, inputs{element}, pool_(pool) {
    hashes_[element] = 0;
  }

  Expr rewrite(Expr part) {
    if (part == inputs[0] || part->is_constant()) return part;
    if (const auto done = rewritten_.find(part); done != rewritten_.end()) return done->second;
    if (!columns_of(part).contains(inputs[0])) {
      args.push_back(part);
      hashes_[inputs.emplace_back(pool_.column_like(part, part->name))] = args.size();
      return rewritten_[part] = inputs.back();
    }
    Exprs parts;
    for (const Expr arg : part->args) parts.push_back(rewrite(arg));
    return rewritten_[part] = pool_.with_args(part, std::move(parts));
  }

  // Equal for rewritten conditions that compute the same, in any run.
  uint64_t hash_of(Expr part) {
    if (const auto known = hashes_.find(part); known != hashes_.end()) return known->second;
    uint64_t hash = hash_bytes(Bytes::of(part->name + ' ' + part->type->name), static_cast<uint64_t>(part->kind));
    if (!part->constant.is_null()) hash = hash_cell(part->type, part->constant.cell(), hash);
    for (const Expr arg : part->args) hash = hash_word(hash_of(arg), hash);
    return hashes_[part] = hash;
  }

  Exprs args;  // of the call: the list, and the value of each further input
  Exprs inputs;

 private:
  ExprPool& pool_;
  ExprMap rewritten_;
  std::unordered_map<Expr, uint64_t> hashes_;
};

// Tests the elements of all the rows, a batch at a time. Returns a flag for each, in order.
std::vector<bool> test_elements(const Call& call, const Exprs& inputs, Expr condition) {
  Evaluator evaluator(inputs, call.report);
  Evaluator::Step* step = evaluator.compile(condition);
  std::vector<ColumnBuffer> buffers;
  for (const Expr input : inputs) buffers.emplace_back(input->type);
  std::vector<Row> owners;
  std::vector<bool> passed;
  const auto test = [&] {
    std::vector<Column> columns = {buffers[0].view()};
    for (size_t i = 1; i < buffers.size(); ++i) {
      buffers[i].gather(call.args[i], owners);
      columns.push_back(buffers[i].view());
    }
    const Column result = evaluator.evaluate(step, evaluator.begin(columns, first_rows(owners.size())));
    passed.insert(passed.end(), result.as<bool>(), result.as<bool>() + owners.size());
    owners.clear();
  };
  const size_t width = inputs[0]->type->width;
  for (const Row row : call.rows) {
    const List list = call.args[0].as<List>()[row];
    for (size_t i = 0; i < list.size; ++i) {
      std::memcpy(buffers[0].cell(owners.size()), static_cast<const uint8_t*>(list.data) + i * width, width);
      buffers[0].nulls()[owners.size()] = list.is_null(i, width);
      owners.push_back(row);
      if (owners.size() == kBatchCapacity) test();
    }
  }
  if (!owners.empty()) test();
  return passed;
}

}  // namespace

Expr filter_list(ExprPool& pool, Expr list, Expr element, Expr condition) {
  ElementCondition own(pool, list, element);
  const Expr test = own.rewrite(condition);
  const auto kernel = [inputs = own.inputs, test](const Call& call, ColumnBuffer& out) {
    const std::vector<bool> passed = test_elements(call, inputs, test);
    auto next = passed.begin();
    for (const Row row : call.rows) {
      const List all = call.args[0].as<List>()[row];
      ListWriter kept(std::count(next, next + static_cast<ptrdiff_t>(all.size), true), inputs[0]->type->width,
                      call.arena);
      for (size_t i = 0; i < all.size; ++i) {
        if (*next++) kept.add_from(all, i);
      }
      call.args[0].nulls[row] ? out.set_null(row) : out.set(row, kept.finish());
    }
  };
  const Expr call = pool.call(fmt::format("filter_{:016x}", own.hash_of(test)), own.args,
                              {.result = list->type, .kernel = kernel, .cost = 20 + 4 * test->cost});
  call->spelling = fmt::format("filter({}, {})", to_text(list), to_text(condition));
  return call;
}

}  // namespace tq
