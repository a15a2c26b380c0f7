// The passes, one a file in passes/. Each takes a tidy graph, and may leave it untidy.
#pragma once

#include "plan/analysis.h"

namespace tq {

void share_operators(Graph& graph);
void share_tables(Graph& graph);
void push_filters(Graph& graph);
void simplify_conditions(Graph& graph);
void factor_filters(Graph& graph);
void prune_unused(Graph& graph);
void choose_joins(Graph& graph);
void sort_to_top(Graph& graph);
void bound_time(Graph& graph);
void bound_endpoints(Graph& graph);
void cut_panes(Graph& graph);
void shrink_records(Graph& graph);
void order_conditions(Graph& graph);
void choose_snap_length(Graph& graph);
void divide(Graph& graph);
void choose_kernel_filter(Graph& graph);

// Throws std::logic_error, naming the pass, if an operator reads a column that does not reach it.
void verify(Graph& graph, std::string_view after_pass);

// A field that costs more than this is not worth computing for records that a filter may yet drop.
constexpr float kCheapField = 12;

// A guess, from its form alone, at the share of records that pass one term of a filter.
float likely_to_pass(Expr term);

// Puts a filter between `port` and what it reads.
Node* insert_filter(Graph& graph, Port& port, Expr condition, const std::string& label);

// Makes the readers of each of these nodes read its input instead.
void bypass(Graph& graph, const std::unordered_set<const Node*>& nodes);

inline Expr& condition_of(Node& filter) { return filter.input().args[0]; }

}  // namespace tq
