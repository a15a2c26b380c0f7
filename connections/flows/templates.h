// The templates of NetFlow v9 and IPFIX, the records that they describe, and what options records tell.
#pragma once

#include "connections/flows/exporter_facts.h"

namespace tq {

bool is_template_set(const ExportMessage& message, const ExportSet& set);
// Keeps the set's templates, and adds their number to `count`. Returns whether the set is sound.
bool learn_templates(const ExportMessage& message, const ExportSet& set, ExporterFacts& facts, uint32_t& count);

class FlowTemplate {
 public:
  // Returns whether the template is known. It is copied, so the facts may change while it is in use.
  bool load(const ExportMessage& message, uint16_t id, ExporterFacts& facts);
  uint16_t id() const { return id_; }
  bool is_of_options() const { return is_of_options_; }
  // Whether more than padding is left of a set.
  bool has_record(Bytes data) const { return data.size >= least_size_; }
  // Returns whether the record is whole.
  bool take_record(Bytes& data, FlowRecord& record) const;

 private:
  std::vector<uint64_t> fields_;  // each is an element, with its size in the 16 bits below
  size_t least_size_ = 0;
  uint16_t id_ = 0;
  bool is_of_options_ = false;
};

// The message as if it came from the domain that an options record is about.
ExportMessage in_scope_of(ExportMessage message, const FlowRecord& options);
void learn_options(const ExportMessage& message, const FlowRecord& options, ExporterFacts& facts);
constexpr int64_t kRateUntold = 0;
// kRateUntold if nothing says whether the flow is sampled, and nothing if it may be, at a rate that is not known.
// `template_id` is 0 for a record that has no template.
std::optional<int64_t> sampling_rate_of(const ExportMessage& message, const FlowRecord& record, uint16_t template_id,
                                        ExporterFacts& facts);

}  // namespace tq
