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
    batch.has_same_states &= then->text.starts_with(kSameStates);
  }
  return batch;
}

// A correction to a protocol's declaration changes the expressions of its fields, but no state.
Declarations declared_in(std::string_view release) {
  const std::string folder = fmt::format("{}/protocols/", release);
  Declarations declarations;
  for (const ShippedQuery& each : released_queries()) {
    if (each.name.starts_with(folder)) declarations[each.name.substr(folder.size())] = each.text;
  }
  return declarations;
}

}  // namespace

Query query_for_parts(Query query, const std::vector<std::string>& parts, AcceptedParts& accepted) {
  if (!query.compiled().halves.loads) return query;
  const uint64_t todays = query.compiled().fingerprint.value();
  accepted.fingerprints.insert(todays);
  std::map<uint64_t, std::string> stored;  // a part for each fingerprint
  for (const InputPath& input : expand_input_paths(parts, [](const std::string&) {})) {
    stored.emplace(fingerprint_of_part(input.path), input.path);
  }
  if (stored.size() == stored.count(todays)) return query;

  std::set<std::string_view> releases;
  for (const ShippedQuery& each : released_queries()) releases.insert(each.name.substr(0, each.name.find('/')));
  for (const std::string_view release : releases) {
    const ReleasedBatch batch = as_shipped_in(release, query.compiled().options);
    std::optional<Query> earlier;
    try {
      earlier = query_with(batch.options, declared_in(release));
    } catch (const UsageError&) {
      continue;  // it lacked one of the params or fields, or could not be split
    }
    auto match = Fingerprint::Match::No;
    auto found = stored.begin();
    for (; found != stored.end(); ++found) {
      if (found->first != todays) match = earlier->compiled().fingerprint.match_released(found->first);
      if (match != Fingerprint::Match::No) break;
    }
    if (found == stored.end()) continue;
    accepted.fingerprints.insert(found->first);
    if (match == Fingerprint::Match::ButForRepeats) {
      accepted.warnings.push_back(
          fmt::format("{}: release {} did not store which fields of repeated records its query read; they are taken "
                      "to be those that this one reads",
                      found->second, release));
    }
    if (batch.has_same_states) continue;
    if (stored.contains(todays)) {
      throw UsageError(
          fmt::format("{}: was stored by release {}, whose query kept other states than that of {}\n"
                      "hint: merge each release's parts by themselves, or store this one again",
                      found->second, release, stored.at(todays)));
    }
    return *earlier;
  }
  return query;
}

}  // namespace tq
