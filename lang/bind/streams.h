// Whole pipelines: where they start, and the results that they give.
#pragma once

#include "lang/bind/env.h"

namespace tq {

Stream source_stream(const Env& env);
Stream bind_declared_stream(const Declaration& declaration, const Env& env);
std::optional<Stream> find_stream(const Name& name, const Env& env);
// A stream's name, or a pipeline in parentheses.
Stream bind_input(const Stage& input, const Env& env);
Stream bind_pipeline(const Pipeline& pipeline, const Env& env);
Stream table_stream(std::shared_ptr<const LookupTable> table, Span span, const Env& env);

// In results.cc.
void add_result(const std::string& name, Stream stream, Span span, const Env& env);

}  // namespace tq
