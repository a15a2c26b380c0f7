#include "functions/lift.h"

namespace tq {

std::nullopt_t overflow(Report& report) {
  report.overflows.fetch_add(1, std::memory_order_relaxed);
  return std::nullopt;
}

Type common_type(Arguments args) {
  Type common = type_of(Kind::Null);
  for (const Argument& arg : args) common = common ? common_type(common, arg.type) : nullptr;
  return common;
}

Resolver accepting(Overload overload) {
  return [overload = std::move(overload)](Arguments args) -> std::optional<Overload> {
    if (!std::ranges::equal(args, overload.parameters, converts, &Argument::type)) return std::nullopt;
    return overload;
  };
}

bool define(const std::string& signature, std::string help, Resolver resolve) {
  // An operator's signature has its symbol between the operands: "a + b".
  const size_t start = signature.starts_with("a ") ? 2 : 0;
  std::string name = signature.substr(start, signature.find_first_of("( ", start) - start);
  return register_function({std::move(name), help.empty() ? "" : signature, std::move(help), std::move(resolve)});
}

bool define_kernel(const std::string& signature, std::string help, std::initializer_list<Type> parameters, Type result,
                   Kernel kernel, Traits traits) {
  return define(signature, std::move(help),
                accepting({result, std::move(kernel), parameters, {}, traits.bits, traits.cost, traits.reach}));
}

Overload condition(SelectKernel select, float cost) {
  Kernel kernel = [select](const Call& call, ColumnBuffer& out) {
    Row passed[kBatchCapacity];
    const size_t count = select(call, passed);
    bool* cells = out.as<bool>();
    if (is_contiguous(call.rows)) {
      std::fill_n(cells + call.rows.front(), call.rows.size(), false);
    } else {
      for (const Row row : call.rows) cells[row] = false;
    }
    for (const Row row : Rows(passed, count)) cells[row] = true;
    out.set_never_null(true);
  };
  return {.result = kBool, .kernel = std::move(kernel), .select = std::move(select), .cost = cost};
}

}  // namespace tq
