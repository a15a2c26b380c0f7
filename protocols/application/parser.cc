#include "protocols/application/parser.h"

#include <deque>

#include "functions/lift.h"

namespace tq {
namespace {

std::vector<const ApplicationProtocol*>& ranked_applications() {
  static std::vector<const ApplicationProtocol*> protocols;
  return protocols;
}

std::optional<int64_t> number_among_facts(Bytes facts, Bytes tag, uint64_t index) {
  if (!facts.has(0, 8) || !facts.text().starts_with(tag.text()) || index >= facts.size / 8 - 1) return std::nullopt;
  const auto value = load<int64_t>(facts.data + 8 + index * 8);
  return value == NumberFacts<0>::kMissing ? std::nullopt : std::optional(value);
}

const bool kFactDefined =
    define("_fact", "", {kBytes, kString, kInt}, kInt,
           [](Bytes facts, Bytes tag, uint64_t index) { return number_among_facts(facts, tag, index); });

}  // namespace

bool register_application(ApplicationProtocol protocol) {
  static std::deque<ApplicationProtocol> all;
  const ApplicationProtocol* added = &all.emplace_back(std::move(protocol));
  const auto place = [](const ApplicationProtocol* each) { return std::pair(each->rank, each->name); };
  auto& ranked = ranked_applications();
  ranked.insert(std::ranges::upper_bound(ranked, place(added), {}, place), added);
  return true;
}

const ApplicationProtocol& application_named(std::string_view name) {
  return **std::ranges::find(ranked_applications(), name, &ApplicationProtocol::name);
}

std::span<const ApplicationProtocol* const> application_protocols() { return ranked_applications(); }

std::vector<const ApplicationProtocol*> application_protocols_with(
    std::span<const std::shared_ptr<const ApplicationProtocol>> declared) {
  std::vector<const ApplicationProtocol*> all = ranked_applications();
  for (const auto& added : declared) {
    std::erase_if(all,
                  [&](const ApplicationProtocol* each) { return !each->name.empty() && each->name == added->name; });
  }
  for (const auto& added : declared) {
    all.insert(std::ranges::upper_bound(all, added->rank, {}, &ApplicationProtocol::rank), added.get());
  }
  return all;
}

void destroy_parser(MessageParser* parser, Heap& heap) {
  if (!parser) return;
  const size_t size = parser->size;
  parser->~MessageParser();
  heap.give_back(parser, size);
}

}  // namespace tq
