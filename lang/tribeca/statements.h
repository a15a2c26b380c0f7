// Tribeca's statements, as streams and results.
#pragma once

#include "lang/bind/env.h"

namespace tq {

void index_statements(Program& program);
std::optional<Stream> find_statement_stream(const Name& name, const Env& env);
void bind_statement(const Declaration& statement, const Env& env);

}  // namespace tq
