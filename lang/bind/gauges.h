// Works out how a result is shown as metrics: which columns are labels, and which of its rows are shown together.
#pragma once

#include "lang/bind/stream.h"

namespace tq {

// Nothing if the result has no numbers that stand for a span of the input. What else its sink needs is added to `port`,
// whose args are the result's columns so far.
std::optional<Gauges> plan_gauges(const Stream& stream, const Result& result, Port& port);

}  // namespace tq
