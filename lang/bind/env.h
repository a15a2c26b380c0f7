// What every step of binding is given: the place in the query where a term or an operator stands.
//
// The binder gives names their meaning, checks types, and builds the graph. It descends through streams.h (pipelines),
// stages.h (operators), terms.h (expressions) and names.h, down to declared/fields.h. Each of them throws QueryError.
#pragma once

#include "lang/bind/program.h"

namespace tq {

// The arguments of the `def` or `op` being expanded. Each is bound where it is used, with its caller's names.
struct Macro {
  const Declaration* declaration = nullptr;
  Terms args;
  const Macro* caller = nullptr;
};

// An `agg` being bound: its aggregates read `input`, and the rest of its expressions read the rows that it gives.
struct Grouping {
  Stream* input = nullptr;
  std::vector<AggregateCall> calls;
};

// Where a term stands.
struct Env {
  Program* program = nullptr;
  const Macro* macro = nullptr;
  Stream* stream = nullptr;  // null where a constant is wanted, and in a declared type
  Expr packet = nullptr;     // in a declared type
  Layout* layout = nullptr;
  Grouping* grouping = nullptr;
  const NamedValues* siblings = nullptr;  // earlier items of the same operator, for names that mean nothing else
  bool built_in = false;
  Expr element = nullptr;  // `it`, in the condition of a list's `filter`

  Compilation& compilation() const { return program->compilation; }
  ExprPool& pool() const { return program->compilation.graph().exprs; }
  Env reading(Stream& from) const { return {program, macro, &from}; }
  Env without_record() const { return {program, macro}; }
};

// A term and the place that gives its names their meaning.
struct Closure {
  const Term* term;
  Env env;
};

}  // namespace tq
