#include "plan/replaceable.h"

#include <fmt/core.h>

#include "functions/lift.h"
#include "plan/resolve.h"

namespace tq {

std::shared_ptr<const SelectKernel> membership_test(Type type, const Value& list) {
  if (list.as<List>().size == 0) return std::make_shared<SelectKernel>([](const Call&, Row*) { return size_t{0}; });
  ExprPool pool;
  const Expr value = pool.column("value", type);
  const Expr test = resolve_call(pool, "in", {value, pool.constant(list)});
  if (!test || test->kind != ExprKind::Call || test->args[0] != value || !test->overload->select) return nullptr;
  // A kernel gets a constant as a column that is filled with it.
  const auto kept = std::make_shared<const Value>(list);
  const std::vector<List> filled(kBatchCapacity, kept->as<List>());
  return std::make_shared<SelectKernel>([overload = test->overload, kept, filled](const Call& call, Row* passed) {
    const Column args[] = {call.args[0], {kept->type(), filled.data()}};
    return overload->select({args, call.rows, call.arena, call.report}, passed);
  });
}

Expr ReplaceableCalls::test_membership(ExprPool& pool, Expr value, const std::shared_ptr<const LookupTable>& table,
                                       size_t column, const std::function<Value()>& list) {
  auto found = std::ranges::find_if(memberships, [&](const Membership& other) {
    return other.table == table && other.column == column && other.type == value->type;
  });
  if (found == memberships.end()) {
    const std::shared_ptr<const SelectKernel> first = membership_test(value->type, list());
    if (!first) return nullptr;
    found = memberships.insert(found, {table, column, value->type, std::make_shared<Replaceable<SelectKernel>>(first)});
  }
  Overload overload =
      condition([test = found->test](const Call& call, Row* passed) { return (*test->get())(call, passed); }, 10);
  overload.never_null = true;
  return pool.call(fmt::format("in[{}: {}]", table->path, table->columns[column].name), {value}, std::move(overload));
}

}  // namespace tq
