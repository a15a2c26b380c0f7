// What the exporters of one host have told: templates, sampling rates, boot times and sequence numbers.
#pragma once

#include <map>
#include <string>

#include "base/heap.h"
#include "connections/flows/message.h"

namespace tq {

class ExporterFacts {
 public:
  enum class Topic : uint8_t {
    Template,
    OptionsTemplate,
    SamplerRate,
    InterfaceRate,
    TemplateRate,
    LineCardRate,
    ProcessRate,
    DomainRate,
    SoleSampler,
    BootTime,
    Sequence,
    Unrated,
    // These three are only of files.
    SessionOfFile,
    LatestInFiles,
    SampledInFiles
  };
  // Which messages a fact holds for, besides those of its own session. The narrowest that is known counts.
  enum class Reach : uint8_t { Session, Domain, Exporter };

  explicit ExporterFacts(Heap& heap) : facts_(&heap) {}

  void put(const ExportMessage& from, Topic topic, uint64_t id, Bytes value, Reach reach);
  // Empty if it is not known. Valid until the next change.
  Bytes find(const ExportMessage& from, Topic topic, uint64_t id, Reach reach = Reach::Exporter);
  void erase(const ExportMessage& from, Topic topic, uint64_t id);
  // Erases all that a session has told of this topic, and the copies for its domain.
  void erase_all(const ExportMessage& from, Topic topic);

  template <class T>
  void put_value(const ExportMessage& from, Topic topic, uint64_t id, const T& value, Reach reach) {
    put(from, topic, id, {reinterpret_cast<const uint8_t*>(&value), sizeof value}, reach);
  }
  template <class T>
  std::optional<T> find_value(const ExportMessage& from, Topic topic, uint64_t id = 0, Reach reach = Reach::Exporter) {
    const Bytes value = find(from, topic, id, reach);
    return value.empty() ? std::nullopt : std::optional(load<T>(value.data));
  }

 private:
  using Key = std::array<uint64_t, 7>;
  struct Fact {
    std::pmr::string value;
    uint64_t used = 0;
  };

  static Key key_of(const ExportMessage& from, Topic topic, uint64_t id, Reach reach);
  void forget_least_used();

  std::pmr::map<Key, Fact> facts_;
  size_t size_ = 0;
  uint64_t uses_ = 0;
};

}  // namespace tq
