#include "connections/flows/exporter_facts.h"

namespace tq {
namespace {

constexpr size_t kMostFactBytes = 2 << 20;
constexpr size_t kFactOverhead = 160;

}  // namespace

// The id comes last, so that the facts of one topic and session lie together.
ExporterFacts::Key ExporterFacts::key_of(const ExportMessage& from, Topic topic, uint64_t id, Reach reach) {
  const Addr exporter = from.exporter.value_or(Addr{});
  const uint64_t kinds =
      static_cast<uint64_t>(topic) << 16 | static_cast<uint64_t>(from.format) << 8 | static_cast<uint64_t>(reach);
  // Sessions in files may be of different exporters, so one lends another no rates or times.
  const bool is_lent = topic == Topic::Template || topic == Topic::OptionsTemplate || topic == Topic::LatestInFiles ||
                       topic == Topic::SampledInFiles;
  const bool is_of_session = reach == Reach::Session || (!from.exporter && !is_lent);
  return {kinds << 32 | (reach == Reach::Exporter ? 0 : from.domain),
          is_of_session ? from.session : 0,
          exporter.lo,
          exporter.hi,
          from.collector.lo,
          from.collector.hi,
          id};
}

void ExporterFacts::put(const ExportMessage& from, Topic topic, uint64_t id, Bytes value, Reach reach) {
  for (const Reach each : {Reach::Session, Reach::Domain, Reach::Exporter}) {
    if (each > reach) break;
    const auto [place, is_new] =
        facts_.try_emplace(key_of(from, topic, id, each), Fact{std::pmr::string(facts_.get_allocator())});
    Fact& fact = place->second;
    size_ += value.size - fact.value.size() + (is_new ? kFactOverhead : 0);
    fact.value = value.text();
    fact.value.shrink_to_fit();
    fact.used = ++uses_;
  }
  while (size_ > kMostFactBytes) forget_least_used();
}

Bytes ExporterFacts::find(const ExportMessage& from, Topic topic, uint64_t id, Reach reach) {
  for (const Reach each : {Reach::Session, Reach::Domain, Reach::Exporter}) {
    const auto found = each <= reach ? facts_.find(key_of(from, topic, id, each)) : facts_.end();
    if (found == facts_.end()) continue;
    found->second.used = ++uses_;
    return Bytes::of(found->second.value);
  }
  return {};
}

void ExporterFacts::erase(const ExportMessage& from, Topic topic, uint64_t id) {
  for (const Reach each : {Reach::Session, Reach::Domain}) {
    if (const auto node = facts_.extract(key_of(from, topic, id, each)))
      size_ -= node.mapped().value.size() + kFactOverhead;
  }
}

void ExporterFacts::erase_all(const ExportMessage& from, Topic topic) {
  const Key first = key_of(from, topic, 0, Reach::Session);
  const Key last = key_of(from, topic, UINT64_MAX, Reach::Session);
  for (auto at = facts_.lower_bound(first); at != facts_.end() && at->first <= last; at = facts_.lower_bound(first))
    erase(from, topic, at->first.back());
}

// Half go at once, so that a flood of templates costs little for each.
void ExporterFacts::forget_least_used() {
  std::vector<uint64_t> uses;
  uses.reserve(facts_.size());
  for (const auto& [key, fact] : facts_) uses.push_back(fact.used);
  const auto middle = uses.begin() + std::ssize(uses) / 2;
  std::nth_element(uses.begin(), middle, uses.end());
  std::erase_if(facts_, [&](const auto& each) {
    if (each.second.used > *middle) return false;
    size_ -= each.second.value.size() + kFactOverhead;
    return true;
  });
}

}  // namespace tq
