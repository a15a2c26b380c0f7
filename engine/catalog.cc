// The lists of what there is.
#include "capture/live/interfaces.h"
#include "engine/tq.h"
#include "lang/compile.h"
#include "queries/shipped.h"
#include "types/aggregate.h"

namespace tq {

std::vector<HelpEntry> list_fields(std::string_view prefix) {
  std::vector<HelpEntry> entries;
  for (const FieldHelp& field : describe_fields(prefix)) entries.push_back({field.name, field.type, field.help});
  return entries;
}

std::vector<HelpEntry> list_functions() {
  std::vector<HelpEntry> entries;
  const auto add = [&entries](const auto& functions, const char* kind) {
    for (const auto* function : functions) {
      if (function->name.starts_with('_') || function->signature.empty()) continue;
      entries.push_back({function->signature, kind, function->help});
    }
  };
  add(all_functions(), "function");
  add(all_aggregates(), "aggregate");
  return entries;
}

std::vector<HelpEntry> list_queries() {
  std::vector<HelpEntry> entries;
  for (const ShippedQuery& query : shipped_queries()) {
    entries.push_back({std::string(query.name), "", std::string(query.question())});
  }
  return entries;
}

std::vector<HelpEntry> list_interfaces() {
  std::vector<HelpEntry> entries;
  for (const InterfaceInfo& each : find_interfaces()) entries.push_back({each.name, each.state, each.description});
  return entries;
}

}  // namespace tq
