#include "engine/released_plans.h"

#include <fmt/core.h>

#include "capture/input_paths.h"
#include "engine/compiled.h"
#include "engine/part_file.h"
#include "queries/shipped.h"

namespace tq {
namespace {

constexpr std::string_view kSameStates = "# Its states merge with today's.";

struct ReleasedBatch {
  QueryOptions options;
  bool has_changed = false;
  bool has_same_states = true;
};

// The batch, with each shipped query in it as the release had it.
ReleasedBatch as_shipped_in(std::string_view release, QueryOptions options) {
  ReleasedBatch batch{std::move(options)};
  for (QuerySource& source : batch.options.sources) {
    const auto today = std::ranges::find(shipped_queries(), source.text, &ShippedQuery::text);
    if (today == shipped_queries().end()) continue;
    const auto then =
        std::ranges::find(released_queries(), fmt::format("{}/{}", release, today->name), &ShippedQuery::name);
    if (then == released_queries().end()) continue;
    source.text = then->text;
    batch.has_changed = true;
    batch.has_same_states &= then->text.starts_with(kSameStates);
  }
  return batch;
}

}  // namespace

Query query_for_parts(Query query, const std::vector<std::string>& parts, std::set<uint64_t>& fingerprints) {
  if (!query.compiled().halves.loads) return query;
  fingerprints.insert(query.compiled().fingerprint);
  std::map<uint64_t, std::string> stored;  // a part for each fingerprint
  for (const InputPath& input : expand_input_paths(parts, [](const std::string&) {})) {
    stored.emplace(fingerprint_of_part(input.path), input.path);
  }
  if (stored.size() == stored.count(query.compiled().fingerprint)) return query;

  std::set<std::string_view> releases;
  for (const ShippedQuery& each : released_queries()) releases.insert(each.name.substr(0, each.name.find('/')));
  for (const std::string_view release : releases) {
    const ReleasedBatch batch = as_shipped_in(release, query.compiled().options);
    if (!batch.has_changed) continue;
    std::optional<Query> earlier;
    try {
      earlier.emplace(batch.options);
    } catch (const UsageError&) {
      continue;  // it lacked one of the params, or could not be split
    }
    const auto found = stored.find(earlier->compiled().fingerprint);
    if (found == stored.end()) continue;
    fingerprints.insert(found->first);
    if (batch.has_same_states) continue;
    if (stored.contains(query.compiled().fingerprint)) {
      throw UsageError(
          fmt::format("{}: was stored by release {}, whose query kept other states than that of {}\n"
                      "hint: merge each release's parts by themselves, or store this one again",
                      found->second, release, stored.at(query.compiled().fingerprint)));
    }
    return *earlier;
  }
  return query;
}

}  // namespace tq
