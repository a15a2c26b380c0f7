#include "plan/traits.h"

#include "base/hash.h"
#include "types/cell_ops.h"

namespace tq {
namespace {

using Carrying = NodeTraits::Carrying;
using Depends = NodeTraits::Depends;
using Filters = NodeTraits::Filters;
using Merge = NodeTraits::Merge;
using Settings = std::vector<uint64_t>;

Settings words(auto... values) { return {static_cast<uint64_t>(values)...}; }

// For an operator with an entry for each substream.
bool has_growing_entries(const Node& node, bool many_windows) {
  return !node.input().keys.empty() || (node.input().window && many_windows) ||
         std::ranges::any_of(node.aggregates, [](const AggregateCall& call) { return call.overload.grows; });
}

// Each kind has a traits(), and a settings() if it has any.
template <class S>
Settings settings(const S&) {
  return {};
}

NodeTraits traits(const SourceSpec&, const Node&) { return {.passes_columns = false}; }

NodeTraits traits(const TableSpec&, const Node&) { return {.passes_columns = false}; }
Settings settings(const TableSpec& spec) {
  Settings cells;
  for (const LookupTable::Column& column : spec.table->columns) {
    for (size_t i = 0; i < column.cells.size(); ++i) {
      cells.push_back(column.cells.is_null(i) ? 0 : hash_cell(column.type, column.cells.cell(i), 1));
    }
  }
  return cells;
}

NodeTraits traits(const FilterSpec&, const Node& node) {
  return {.depends = Depends::OnRecord, .only_adds_columns = node.input().args[0]->is_true()};
}

NodeTraits traits(const ComputeSpec&, const Node&) {
  return {.copied_from = 0, .depends = Depends::OnRecord, .filters = Filters::All, .only_adds_columns = true};
}

NodeTraits traits(const TimeWindowSpec& spec, const Node& node) {
  // Under `fill`, or within another window, even a record that is dropped later decides what comes out and when.
  return {.opens_window = true,
          .is_timed = true,
          .depends = Depends::OnRecord,
          .filters = spec.fill || node.input().window ? Filters::None : Filters::All,
          .carrying = spec.step == spec.size ? Carrying::Spills : Carrying::Copies};
}
// The wait is left out: it comes from --lateness.
Settings settings(const TimeWindowSpec& spec) { return words(spec.size, spec.step, spec.fill); }

NodeTraits traits(const SessionSpec& spec, const Node& node) {
  const bool is_timed = spec.idle || spec.max;
  // A window that goes by the clock always stays, since it decides whether late packets are reported.
  return {.opens_window = true,
          .is_timed = is_timed,
          .orders_by_clock = is_timed,
          .relays_holds = true,
          .can_grow = has_growing_entries(node, true),
          .depends = Depends::OnSubstream,
          .carrying = Carrying::Spills,
          .only_adds_columns = !is_timed,
          .released_args = kSegmentStart,
          .released_outputs = kClientPayload};
}
Settings settings(const SessionSpec& spec) { return words(spec.rows, spec.idle, spec.max, spec.connections); }

NodeTraits traits(const MovingWindowSpec& spec, const Node&) {
  return {.opens_window = true,
          .is_timed = spec.extent.time != 0,
          .can_grow = true,
          .depends = Depends::OnSubstream,
          .carrying = Carrying::Copies};
}
Settings settings(const MovingWindowSpec& spec) { return words(spec.extent.rows, spec.extent.time); }

NodeTraits traits(const MovingAggregateSpec& spec, const Node&) {
  return {.is_timed = spec.extent.time != 0,
          .can_grow = true,
          .depends = Depends::OnSubstream,
          .filters = Filters::OnKeys,
          .carrying = Carrying::Spills};
}
Settings settings(const MovingAggregateSpec& spec) { return words(spec.extent.rows, spec.extent.time); }

NodeTraits traits(const RunningSpec& spec, const Node& node) {
  const bool can_grow = has_growing_entries(node, true);
  return {.can_grow = can_grow,
          .depends = Depends::OnSubstream,
          .filters = Filters::OnKeys,
          .carrying = can_grow ? Carrying::Spills : Carrying::Passes,
          .only_adds_columns = spec.stop_after < 0};
}
Settings settings(const RunningSpec& spec) { return words(spec.stop_after); }

NodeTraits traits(const AggregateSpec& spec, const Node& node) {
  return {.passes_records = false,
          .outputs_keys = true,
          .emits_at_end = !node.input().window,
          .can_grow = has_growing_entries(node, !spec.window_runs),
          .depends = Depends::OnSubstream,
          .merge = Merge::States,
          .filters = spec.emits_empty ? Filters::None : Filters::OnKeys};
}

NodeTraits traits(const OrderSpec& spec, const Node& node) {
  const Port& input = node.input();
  // A `top` of the whole stream stores so few records that their fields are best computed afterwards.
  const bool stores_few = spec.limit >= 0 && input.keys.empty() && !input.window;
  return {.emits_at_end = !input.window,
          .can_grow = true,
          .depends = Depends::OnSubstream,
          .merge = input.window ? Merge::Nothing : Merge::Rows,
          .filters = spec.limit < 0 && input.keys.empty() ? Filters::All : Filters::OnKeys,
          .carrying = stores_few ? Carrying::Passes : Carrying::Copies};
}
Settings settings(const OrderSpec& spec) {
  Settings all = words(spec.limit);
  all.insert(all.end(), spec.descending.begin(), spec.descending.end());
  return all;
}

NodeTraits traits(const UnnestSpec&, const Node&) {
  return {.depends = Depends::OnRecord, .filters = Filters::All, .carrying = Carrying::Copies};
}

NodeTraits traits(const RewriteSpec& spec, const Node&) {
  return {.reads_headers = true,
          .can_grow = true,
          .depends = spec.kind->keeps_state ? Depends::OnStream : Depends::OnRecord};
}
Settings settings(const RewriteSpec& spec) { return {hash_bytes(Bytes::of(spec.kind->name), 0)}; }

NodeTraits traits(const TrackSpec& spec, const Node&) {
  const TrackerKind& kind = *spec.kind;
  return {.reads_headers = true,
          .is_timed = kind.is_timed,
          .reads_clock = true,
          .orders_by_clock = kind.saves_rows,
          .relays_holds = true,
          .can_grow = true,
          .depends = Depends::OnSubstream,
          .carrying = Carrying::Spills,
          .only_adds_columns = kind.gives == TrackerKind::Gives::Fields};
}
Settings settings(const TrackSpec& spec) {
  Settings names = {hash_bytes(Bytes::of(spec.kind->name), 0)};
  for (const std::string& protocol : spec.protocols) names.push_back(hash_bytes(Bytes::of(protocol), 0));
  return names;
}

NodeTraits traits(const UnionSpec&, const Node&) {
  return {.passes_columns = false,
          .copied_from = 0,
          .relays_holds = true,
          .depends = Depends::OnRecord,
          .filters = Filters::All,
          .carrying = Carrying::Copies};
}

NodeTraits traits(const JoinSpec& spec, const Node&) {
  const JoinRange range = spec.range;
  return {.copied_from = 1,
          .is_timed = range == JoinRange::LastTime || range == JoinRange::Next || range == JoinRange::Within,
          .can_grow = true,
          .depends = range == JoinRange::LastRows ? Depends::OnStream : Depends::OnPair,
          .filters = Filters::All,
          .carrying = range == JoinRange::Table ? Carrying::Passes : Carrying::Copies};
}
Settings settings(const JoinSpec& spec) { return words(spec.kind, spec.range, spec.size, spec.one); }

NodeTraits traits(const ResultSpec&, const Node&) { return {.merge = Merge::Rows}; }

}  // namespace

NodeTraits traits_of(const Node& node) {
  return std::visit([&node](const auto& spec) { return traits(spec, node); }, node.spec);
}

Settings settings_of(const Node& node) {
  return std::visit([](const auto& spec) { return settings(spec); }, node.spec);
}

}  // namespace tq
