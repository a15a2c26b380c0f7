// filter(list, condition), whose condition is evaluated for each element.
#pragma once

#include "plan/expr.h"

namespace tq {

// `element` is a new column that stands for one element. The condition may read the record's other values too.
Expr filter_list(ExprPool& pool, Expr list, Expr element, Expr condition);

}  // namespace tq
