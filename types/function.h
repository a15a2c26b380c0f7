// The registry of scalar functions. Operators are functions too, named by their symbol.
//
// A name may be registered many times; a call takes the first overload whose resolver accepts it, trying those that
// need no conversion first. A name that starts with `_` is left out of `tq functions`.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/arena.h"
#include "base/report.h"
#include "types/column.h"
#include "types/value.h"

namespace tq {

// What is known of an argument when the query is compiled.
struct Argument {
  Type type = nullptr;
  const Value* constant = nullptr;  // valid only during the resolver's call
  unsigned bits = 64;               // below 64: the value is an integer in [0, 2^bits)
};
using Arguments = std::span<const Argument>;

// Thrown by a resolver that knows the call was meant for it. The binder adds the place.
class ArgumentError : public std::runtime_error {
 public:
  ArgumentError(size_t index, const std::string& message, std::string hint = {})
      : std::runtime_error(message), index(index), hint(std::move(hint)) {}
  size_t index;
  std::string hint;
};

// One call of a kernel. A constant argument is a column like any other, filled with its value.
struct Call {
  std::span<const Column> args;
  Rows rows;
  Arena& arena;  // for the bytes of results; results may also point into the arguments
  Report& report;
};

// Writes the value and the null flag of each selected row. Several threads may call one kernel at once.
using Kernel = std::function<void(const Call& call, ColumnBuffer& out)>;
// Writes the rows for which a condition holds to `passed`, and returns how many. `passed` may be `call.rows`.
using SelectKernel = std::function<size_t(const Call& call, Row* passed)>;

// How much of a packet a function looks at. It decides whether layers are decoded, and a live capture's snap length.
enum class Reach : uint8_t {
  Record,   // only its time, wire length, number and origin
  Headers,  // up to the end of the transport header; a result of bytes is a header and all that follows it
  Everything,
};

struct DigestField;

// A function made ready for particular arguments.
struct Overload {
  Type result = nullptr;
  Kernel kernel;
  // If not empty, the type of each argument. The binder converts to it (a null literal to anything, between the
  // numbers, an enum to int, an address to a net, a string to bytes) and then resolves the call again.
  std::vector<Type> parameters;
  SelectKernel select;                             // optional, for a bool result
  unsigned bits = 64;                              // as in Argument
  float cost = 1;                                  // roughly nanoseconds for each row; orders conditions
  Reach reach = Reach::Everything;                 // if an argument is a packet
  std::shared_ptr<const DigestField> from_digest;  // optional, if the only argument is a packet

  // What more the planner may assume.
  bool never_null = false;
  uint8_t layer = 0;             // of a packet: the result is, or lies in, the header that this Layers flag stands for
  bool is_header_start = false;  // of bytes: it reads only a fixed field, within the longest IP or transport header
};

using Resolver = std::function<std::optional<Overload>(Arguments)>;

struct Function {
  std::string name;
  std::string signature;  // "bin(x, step)"; empty for a further overload that needs no line of help
  std::string help;
  Resolver resolve;
};

// Returns true, so that a file can register in a static initializer.
bool register_function(Function function);
// The overloads of a name, in the order registered; empty if there is none.
std::span<const Function> find_functions(std::string_view name);
// Ordered by name.
std::vector<const Function*> all_functions();

}  // namespace tq
