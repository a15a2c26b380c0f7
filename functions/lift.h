// Turns a lambda over cells into a function of the language.
//
//   define("sqrt(x)", "The square root", {kFloat}, kFloat, [](double x) { return std::sqrt(x); });
//
// The lambda takes one cell for each argument, after an optional `const Call&`. It is not called for a row in which an
// argument is null: the result is then null. It returns a cell, a std::string, or a std::optional of either.
#pragma once

#include <utility>

#include "types/conversions.h"
#include "types/function.h"
#include "types/keep_rows.h"

namespace tq {

inline const Type kBool = type_of(Kind::Bool);
inline const Type kInt = type_of(Kind::Int);
inline const Type kUInt = type_of(Kind::UInt);
inline const Type kFloat = type_of(Kind::Float);
inline const Type kTime = type_of(Kind::Time);
inline const Type kDuration = type_of(Kind::Duration);
inline const Type kAddr = type_of(Kind::Addr);
inline const Type kNet = type_of(Kind::Net);
inline const Type kMac = type_of(Kind::Mac);
inline const Type kFlow = type_of(Kind::Flow);
inline const Type kString = type_of(Kind::String);
inline const Type kBytes = type_of(Kind::Bytes);
inline const Type kPacket = type_of(Kind::Packet);

// Counts an overflow, whose result is null.
[[gnu::cold]] std::nullopt_t overflow(Report& report);

// The type that all the arguments convert to, or null if there is none.
Type common_type(Arguments args);

// Accepts the calls whose arguments convert to `overload.parameters`.
Resolver accepting(Overload overload);
// Registers under the name that starts `signature`. Without help, it is a further overload.
bool define(const std::string& signature, std::string help, Resolver resolve);

// Registers the function that is named after a type and converts to it. An extension type is made from text or an int.
bool define_cast(Type to, std::string help);

// Writes a lambda's result to a row.
template <class R>
[[gnu::always_inline]] inline void put_result(const R& result, size_t row, ColumnBuffer& out, Arena& arena) {
  if constexpr (requires { result.has_value(); }) {
    if (result) return put_result(*result, row, out, arena);
    using Cell = std::conditional_t<std::is_same_v<typename R::value_type, std::string>, Bytes, typename R::value_type>;
    out.as<Cell>()[row] = {};
    out.nulls()[row] = 1;
  } else if constexpr (std::is_same_v<R, std::string>) {
    out.set(row, arena.copy(result));
  } else {
    out.set(row, result);
  }
}

namespace lifting {

// One argument's column. Loops take these by value, so that the pointers stay in registers.
template <class T>
struct Input {
  explicit Input(const Column& column) : cells(column.as<T>()), nulls(column.nulls) {}
  const T* cells;
  const uint8_t* nulls;
};

template <class F, class... T>
void apply(const F function, const Call& call, ColumnBuffer& out, const Input<T>... in) {
  const auto result_at = [&](Row row) {
    if constexpr (std::is_invocable_v<F, const Call&, T...>) {
      return function(call, in.cells[row]...);
    } else {
      return function(in.cells[row]...);
    }
  };
  using R = decltype(result_at(0));
  uint8_t* nulls = out.nulls();
  if constexpr (std::is_arithmetic_v<R>) {
    R* cells = out.as<R>();
    const bool never_null = ((in.nulls == kNoNulls) && ...);
    out.set_never_null(never_null);
    if (never_null) {
      for (const Row row : call.rows) cells[row] = result_at(row);
      return;
    }
    for (const Row row : call.rows) {
      const uint8_t is_null = (in.nulls[row] | ...);
      cells[row] = is_null ? R{} : result_at(row);
      nulls[row] = is_null;
    }
  } else {
    for (const Row row : call.rows) {
      (in.nulls[row] | ...) ? out.set_null(row) : put_result(result_at(row), row, out, call.arena);
    }
  }
}

template <class F, class... T>
size_t select(const F test, Rows rows, Row* passed, const Input<T>... in) {
  return keep_rows(rows, passed,
                   [&](Row row) { return static_cast<size_t>(test(in.cells[row]...)) & ((in.nulls[row] | ...) ^ 1U); });
}

template <class... T>
struct Cells {
  // Calls `body` with an Input for each parameter.
  template <class Body>
  static auto with_inputs(const Call& call, const Body& body) {
    return [&]<size_t... I>(std::index_sequence<I...>) { return body(Input<std::decay_t<T>>(call.args[I])...); }
    (std::index_sequence_for<T...>());
  }
};
template <class... T>
struct Cells<const Call&, T...> : Cells<T...> {};

template <class F, class R, class... T>
Cells<T...> cells_of(R (F::*)(T...) const);
template <class F>
using CellsOf = decltype(cells_of(&F::operator()));

}  // namespace lifting

template <class F>
Kernel lift(F function) {
  return [function](const Call& call, ColumnBuffer& out) {
    lifting::CellsOf<F>::with_inputs(call, [&](auto... in) { lifting::apply(function, call, out, in...); });
  };
}

// A condition that is false where it does not select, and so never null.
Overload condition(SelectKernel select, float cost = 1);

// A condition that is false if an argument is null. To avoid a branch, `test` is called on the zeros under nulls too.
template <class F>
Overload lift_test(F test, float cost = 1) {
  return condition(
      [test](const Call& call, Row* passed) {
        return lifting::CellsOf<F>::with_inputs(
            call, [&](auto... in) { return lifting::select(test, call.rows, passed, in...); });
      },
      cost);
}

// What the planner is told of a function; see Overload.
struct Traits {
  unsigned bits = 64;
  float cost = 1;
  Reach reach = Reach::Everything;
};

bool define_kernel(const std::string& signature, std::string help, std::initializer_list<Type> parameters, Type result,
                   Kernel kernel, Traits traits = {});

template <class F>
bool define(const char* signature, const char* help, std::initializer_list<Type> parameters, Type result, F function,
            Traits traits = {}) {
  return define_kernel(signature, help, parameters, result, lift(function), traits);
}

}  // namespace tq
