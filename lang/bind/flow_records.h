// What `flows` and `sampled_packets` make of a stream, and the names of information elements.
#pragma once

#include "lang/bind/env.h"

namespace tq {

// The tracker's output that holds all the elements. No query can spell it.
constexpr std::string_view kPackedFlowRecord = "flow record";

bool reads_flow_export(const TrackerKind& kind);
// These two go before and after the tracker.
void keep_flow_export(const Name& verb, Stream& stream, const Env& env);
void name_flow_columns(const TrackerKind& kind, Stream& stream, const Env& env);

// Null unless the stream is of flow records, and there is such an element.
Expr find_flow_element_field(const std::string& name, const Env& env);
// Empty unless the stream is of flow records.
std::vector<std::string> flow_element_names_of(const Stream& stream);

}  // namespace tq
