// The text format in which Prometheus reads metrics (version 0.0.4).
#pragma once

#include <string>
#include <string_view>

namespace tq {

// The lines that come before the series of a metric. `type` is "counter" or "gauge".
std::string metric_header(std::string_view name, std::string_view type, std::string_view help);

// `name="text"`. The text may come off the wire: it is escaped as on a terminal, and a long one ends in its hash.
std::string metric_label(std::string_view name, std::string_view text);

// A column's name as a label's: in lower case with underscores, and clear of the names that have another meaning.
std::string label_name_of(std::string_view column);

}  // namespace tq
