// Finds out whether inputs hold rows, and which columns those have.
#pragma once

#include <map>

#include "capture/input_paths.h"
#include "capture/stop_signal.h"
#include "records/stream/row_schema.h"

namespace tq {

// The pipes that have been looked at, by path. What was read of them must reach the run.
using PeekedStreams = std::map<std::string, std::shared_ptr<PeekedStream>>;

// Nothing if any of them is a capture, or none holds rows. A pipe is waited for until `stop` is raised. With no `stop`,
// an input that is one gives nothing.
std::optional<RowSchema> find_rows_in(const std::vector<std::string>& paths, const RowDeclarations& declared,
                                      const TimeZone& zone, PeekedStreams& peeked, const StopSignal* stop);

}  // namespace tq
