#include "types/tracker.h"

#include <deque>

#include "types/function.h"

namespace tq {
namespace {

std::deque<TrackerKind>& tracker_kinds() {
  static std::deque<TrackerKind> kinds;
  return kinds;
}

// The compiler replaces each call by a column of the tracker, so there is no kernel.
void register_placeholder(const TrackerKind::Output& output) {
  const auto resolve = [type = output.type, bits = output.bits](Arguments args) -> std::optional<Overload> {
    if (args.empty() || args[0].type->kind != Kind::Packet) return std::nullopt;
    return Overload{.result = type, .bits = bits};
  };
  if (find_functions(output.name).empty()) register_function({output.name, "", "", resolve});
}

}  // namespace

bool register_tracker(TrackerKind kind) {
  for (const TrackerKind::Output& output : kind.outputs) {
    if (output.name.starts_with('_')) register_placeholder(output);
  }
  tracker_kinds().push_back(std::move(kind));
  return true;
}

const TrackerKind* find_tracker(std::string_view name) {
  const auto found = std::ranges::find(tracker_kinds(), name, &TrackerKind::name);
  return found == tracker_kinds().end() ? nullptr : &*found;
}

const TrackerKind* find_tracker_of_field(std::string_view name) {
  for (const TrackerKind& kind : tracker_kinds()) {
    const bool has_it = std::ranges::count(kind.outputs, name, &TrackerKind::Output::name) > 0;
    if (has_it && kind.gives == TrackerKind::Gives::Fields) return &kind;
  }
  return nullptr;
}

}  // namespace tq
