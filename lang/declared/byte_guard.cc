#include "lang/declared/byte_guard.h"

#include <numeric>

#include "plan/evaluator.h"

namespace tq {

ByteGuard::ByteGuard(ExprPool& pool, Expr condition, Expr message) {
  for (const Expr term : conjuncts_of(condition)) {
    const Exprs alternatives = term->kind == ExprKind::Or ? term->args : Exprs{term};
    std::vector<Test> tests;
    for (const Expr each : alternatives) {
      const std::optional<Test> test = test_of(pool, each, message);
      if (!test) break;
      tests.push_back(*test);
    }
    if (tests.size() == alternatives.size()) terms_.push_back(std::move(tests));
  }
}

std::bitset<256> ByteGuard::failing_starts() const {
  std::bitset<256> failing;
  for (const std::vector<Test>& alternatives : terms_) {
    std::bitset<256> passing;
    for (const Test& test : alternatives) passing |= test.position == 0 ? test.passes : ~std::bitset<256>();
    failing |= ~passing;
  }
  return failing;
}

// Nothing unless the condition reads one byte at a fixed position, and no more.
std::optional<ByteGuard::Test> ByteGuard::test_of(ExprPool& pool, Expr condition, Expr message) {
  ExprSet read;
  visit_parts(condition, [&](Expr part) {
    const bool is_byte = part->is_call("[]") && part->args[0] == message && part->args[1]->is_constant();
    if (is_byte || part->kind == ExprKind::Column) read.insert(part);
    return !is_byte;
  });
  const Expr byte = read.size() == 1 ? *read.begin() : nullptr;
  if (!byte || byte->args.empty() || byte->args[1]->is_null() || byte->args[1]->constant.as<int64_t>() < 0)
    return std::nullopt;

  const Expr input = pool.column_like(byte, "byte");
  ExprMap as_input = {{byte, input}};
  Report unread;
  Evaluator evaluator({input}, unread);
  Evaluator::Step* step = evaluator.compile(pool.substitute(condition, as_input));
  std::array<int64_t, 256> values{};
  std::iota(values.begin(), values.end(), 0);
  const Column column{input->type, values.data()};
  std::array<Row, kBatchCapacity> passing{};
  Test test{static_cast<size_t>(byte->args[1]->constant.as<int64_t>())};
  for (const Row row : evaluator.select(step, evaluator.begin({&column, 1}, first_rows(256)), passing.data()).rows)
    test.passes.set(row);
  return test;
}

}  // namespace tq
