// An operator in words, close to how a query would say it.
#pragma once

#include "plan/graph.h"

namespace tq {

std::string describe_operator(const Node& node, const Graph& graph);
std::string describe_values(const Exprs& values);

}  // namespace tq
