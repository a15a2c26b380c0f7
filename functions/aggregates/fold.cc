#include "functions/aggregates/fold.h"

#include "functions/aggregates/adaptor.h"

namespace tq {

void put_result(const AnyCell& result, size_t row, ColumnBuffer& out, Arena& arena) {
  if (!result.cell) return out.set_null(row);
  const Type type = out.type();
  out.nulls()[row] = 0;
  if (type->width == 8) return store(out.cell(row), load<uint64_t>(result.cell));
  std::memcpy(out.cell(row), result.cell, type->width);
  if (type->borrows()) copy_borrowed(type, out.cell(row), arena.array<uint8_t>(borrowed_size(type, result.cell)));
}

bool define_aggregate(const std::string& signature, std::string help, AggregateResolver resolve,
                      AggregateTraits traits) {
  const auto with_traits = [resolve = std::move(resolve), traits](Arguments args) {
    std::optional<AggregateOverload> overload = resolve(args);
    if (overload) overload->traits = traits;
    return overload;
  };
  return register_aggregate({signature.substr(0, signature.find('(')), signature, std::move(help), with_traits});
}

double constant_number(Arguments args, size_t index, double least, double most, const std::string& requirement) {
  const Argument& arg = args[index];
  if (arg.constant && !arg.constant->is_null() && (arg.type == kInt || arg.type == kFloat)) {
    const double value =
        arg.type == kInt ? static_cast<double>(arg.constant->as<int64_t>()) : arg.constant->as<double>();
    if (value >= least && value <= most) return value;
  }
  throw ArgumentError(index, requirement);
}

}  // namespace tq
