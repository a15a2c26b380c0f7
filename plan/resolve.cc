#include "plan/resolve.h"

#include "protocols/decode/wire.h"

namespace tq {
namespace {

// The first overload that takes the arguments as they are, or else the first that takes them converted.
template <class Entry>
auto pick_overload(ExprPool& pool, std::span<const Entry> entries, Exprs& args, bool may_convert = true)
    -> decltype(entries[0].resolve({})) {
  std::vector<Argument> arguments;
  std::vector<Type> types;
  for (const Expr arg : args) {
    arguments.push_back({arg->type, arg->is_constant() ? &arg->constant : nullptr, arg->bits});
    types.push_back(arg->type);
  }
  std::vector<Type> wanted;
  for (const Entry& entry : entries) {
    auto overload = entry.resolve(arguments);
    if (!overload) continue;
    if (overload->parameters.empty() || overload->parameters == types) return overload;
    if (wanted.empty() && std::ranges::equal(types, overload->parameters, converts)) wanted = overload->parameters;
  }
  if (wanted.empty() || !may_convert) return std::nullopt;
  Exprs converted;
  for (size_t i = 0; i < args.size(); ++i) converted.push_back(convert(pool, args[i], wanted[i]));
  if (std::ranges::count(converted, nullptr)) return std::nullopt;
  auto overload = pick_overload(pool, entries, converted, false);
  if (overload) args = converted;
  return overload;
}

}  // namespace

Expr resolve_call(ExprPool& pool, const std::string& name, Exprs args) {
  std::optional<Overload> overload = pick_overload(pool, find_functions(name), args);
  return overload ? pool.call(name, std::move(args), std::move(*overload)) : nullptr;
}

std::optional<AggregateOverload> resolve_aggregate(ExprPool& pool, const std::string& name, Exprs& args) {
  return pick_overload(pool, find_aggregates(name), args);
}

Expr convert(ExprPool& pool, Expr value, Type type) {
  const Type from = value->type;
  if (from == type) return value;
  if (from->kind == Kind::Null) return pool.null(type);
  if (from->kind == Kind::Int && type->kind == Kind::Enum) return pool.retype(value, type);
  if (!converts(from, type) && !(from->is_number() && type->is_number())) return nullptr;
  if (from->kind == Kind::Enum) return convert(pool, pool.retype(value, type_of(Kind::Int)), type);
  if (from->kind == Kind::String || (type->is_integer() && value->bits < 64)) return pool.retype(value, type);
  return resolve_call(pool, type->name, {value});
}

Expr test_layers(ExprPool& pool, Expr packet, uint8_t layer_flags) {
  return pool.call("has_layers", {packet, pool.integer(layer_flags)}, has_layers(layer_flags));
}

}  // namespace tq
