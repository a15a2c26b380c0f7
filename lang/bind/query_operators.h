// Whole queries as operators: the shipped ones, and the files that a query imports.
//
// Each use binds the file anew, as a program with its own names, whose `packets` are the stream that it is given.
#pragma once

#include "lang/bind/env.h"

namespace tq {

enum class QueryOrigin : uint8_t { Imported, Shipped };

// Returns false, and does nothing, if the stage names no query of that origin.
bool apply_query(QueryOrigin origin, const Stage& stage, Stream& stream, const Env& env);

// For suggestions.
std::vector<std::string> query_operator_names(const Env& env);

// What -Y and --before make of the source's packets. `program` gives their names.
Stream bind_preamble(Program& program);

}  // namespace tq
