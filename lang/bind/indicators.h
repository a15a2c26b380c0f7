// The function that looks a value up in a list of indicators.
#pragma once

#include "lang/bind/env.h"

namespace tq {

Expr bind_indicator(const Exprs& args, const Term& term, const Env& env);

}  // namespace tq
