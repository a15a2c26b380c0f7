// The binder: gives names their meaning, checks types, and builds the graph. Every function throws QueryError.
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

  Compilation& compilation() const { return program->compilation; }
  ExprPool& pool() const { return program->compilation.graph->exprs; }
  Env reading(Stream& from) const { return {program, macro, &from}; }
  Env without_record() const { return {program, macro}; }
};

// A term and the place that gives its names their meaning.
struct Closure {
  const Term* term;
  Env env;
};

// bind_terms.cc. `expected`, if an enum, gives meaning to its members' names.
Expr bind_term(const Term& term, const Env& env, Type expected = nullptr);
Expr bind_condition(const Term& term, const Env& env);
Value bind_constant(const Term& term, const Env& env);
int64_t bind_count(const Term& term, const Env& env, int64_t least = 1);
int64_t bind_duration(const Term& term, const Env& env, int64_t least = 1);
// Converts the values to one type, and returns it.
Type unify(Exprs& values, Span span, const Env& env);
// A call that must resolve; `term` gives the places for errors.
Expr call_function(const std::string& name, const Exprs& args, const Term& term, const Env& env);
[[noreturn]] void fail_argument(const ArgumentError& error, const Term& call);
std::string describe_types(const Exprs& values);
// The line of help of a function or an aggregate, from its overloads.
std::string usage_hint(const auto& overloads) {
  for (const auto& overload : overloads) {
    if (!overload.signature.empty()) return quoted(overload.signature) + ": " + overload.help;
  }
  return {};
}

// bind_tests.cc: comparisons, `in` and lists.
Expr bind_comparison(const Term& term, const Env& env);
Expr bind_membership(const Term& term, const Env& env);
Expr bind_list(const Term& term, const Env& env, Type expected);

// bind_calls.cc
Expr bind_call(const Term& term, const Env& env, Type expected);
AggregateCall make_aggregate(const std::string& name, Exprs args, const Term& term, const Env& env);
Macro enter_macro(const Declaration& declaration, Terms args, Span span, const Env& env);

// bind_names.cc
Expr bind_name(const Term& term, const Env& env, Type expected);
// A column, a key or a field of the current record; null if there is none.
Expr find_in_record(const std::string& name, Span span, const Env& env);
// Whether the name stands for something that the query defined, or for a column.
bool is_defined(const std::string& name, const Env& env);
// Looks through the names of arguments and params.
Closure peel(const Term& term, const Env& env);
Expr export_from_join(const JoinedSide& side, Expr value, const std::string& name, const Env& env);
std::string default_name(const Term& term, const Env& env);

// name_errors.cc
[[noreturn]] void fail_unknown_name(const Name& name, const Env& env);
[[noreturn]] void fail_unknown_function(const Name& name, const Env& env);

// bind_fields.cc: declared types, the built-in protocols among them.
Expr find_packet_field(const std::string& name, Expr packet, Span span, const Env& env);
Expr built_in_field(const std::string& name, Expr packet, Span span, const Env& env);
// A member of the type being declared, or of its ancestors.
Expr find_own_member(const std::string& name, const Env& env);
// A member of `value`, if that is a record of a declared type or a list of them.
Expr find_record_member(Expr value, const std::string& name, const Env& env);
Type find_enum(const std::string& name, const Env& env);
// With those of its ancestors; none that is hidden.
std::vector<std::string> member_names(DeclaredType type, const Env& env);
void check_type(const Declaration& type, const Env& env);

// bind_records.cc
RecordFormat bind_record_format(DeclaredType type, const Env& env);

// bind_streams.cc
Stream source_stream(const Env& env);
Stream bind_declared_stream(const Declaration& declaration, const Env& env);
std::optional<Stream> find_stream(const Name& name, const Env& env);
// A stream's name, or a pipeline in parentheses.
Stream bind_input(const Stage& input, const Env& env);
Stream bind_pipeline(const Pipeline& pipeline, const Env& env);
std::shared_ptr<const LookupTable> load_table(const std::string& path, Span span, const Env& env);
Stream table_stream(std::shared_ptr<const LookupTable> table, Span span, const Env& env);

// bind_stages.cc and its kin: each makes `stream` the operator's output.
void apply_stage(const Stage& stage, Stream& stream, const Env& env);
Node* append_node(Node node, const Name& verb, Stream& stream, const Env& env);
NamedValues bind_items(const Items& items, const Env& env);
void open_demux(const Items& keys, Stream& stream, const Env& env);
// Refuses an operator that keeps state where it would mean nothing.
void check_can_keep_state(const Name& verb, const Stream& stream);
void check_many_rows(const Name& verb, const Stream& stream);
void apply_window(const Stage& stage, Stream& stream, const Env& env);
void apply_conns(const Stage& stage, Stream& stream, const Env& env);
void apply_agg(const Stage& stage, Stream& stream, const Env& env);
void apply_order(const Stage& stage, Stream& stream, const Env& env);
void apply_join(const Stage& stage, Stream& stream, const Env& env);
void join_streams(const Stage& stage, Stream& stream, Stream second, const std::string& name, const Env& env);
Stream mux_streams(const Name& verb, std::vector<Stream> inputs, const Env& env);

// bind_results.cc
void add_result(const std::string& name, Stream stream, Span span, const Env& env);
Unit unit_of(Expr value, const Compilation& compilation);

// statements.cc
void index_statements(Program& program);
std::optional<Stream> find_statement_stream(const Name& name, const Env& env);
void bind_statement(const Declaration& statement, const Env& env);

}  // namespace tq
