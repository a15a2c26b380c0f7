#include "connections/flows/templates.h"

#include "types/time_zone.h"

namespace tq {
namespace {

using FactTopic = ExporterFacts::Topic;
using FactReach = ExporterFacts::Reach;

constexpr uint16_t kVariableSize = 0xffff;
constexpr uint16_t kFirstTemplateId = 256;
// The scopes of NetFlow v9 have numbers of their own.
constexpr uint32_t kScopeEnterprise = UINT32_MAX;
constexpr uint64_t kSystemScope = enterprise_element(kScopeEnterprise, 1);
constexpr uint64_t kInterfaceScope = enterprise_element(kScopeEnterprise, 2);
constexpr uint64_t kLineCardScope = enterprise_element(kScopeEnterprise, 3);
constexpr uint64_t kTemplateScope = enterprise_element(kScopeEnterprise, 5);

// The rate that holds for records that name no sampler; 0 once samplers with different rates are known.
struct SoleSampler {
  int64_t id;
  int64_t rate;
};
constexpr int64_t kSeveralSamplers = -1;

SoleSampler with_sampler(const std::optional<SoleSampler>& sole, int64_t id, int64_t rate) {
  if (!sole || sole->id == id) return {id, rate};
  return {kSeveralSamplers, sole->rate == rate ? rate : 0};
}

// Templates of both kinds share their numbers.
void erase_template(const ExportMessage& message, uint16_t id, ExporterFacts& facts) {
  facts.erase(message, FactTopic::Template, id);
  facts.erase(message, FactTopic::OptionsTemplate, id);
}

}  // namespace

bool is_template_set(const ExportMessage& message, const ExportSet& set) {
  return (set.id & ~1) == (message.format == ExportFormat::Ipfix ? 2 : 0);
}

// A template is kept as its fields.
bool learn_templates(const ExportMessage& message, const ExportSet& set, ExporterFacts& facts, uint32_t& count) {
  const bool is_ipfix = message.format == ExportFormat::Ipfix;
  const bool is_of_options = set.id & 1;
  const FactTopic topic = is_of_options ? FactTopic::OptionsTemplate : FactTopic::Template;
  Bytes rest = set.data;
  bool is_whole = true;
  const auto take = [&]() -> uint16_t {
    is_whole &= rest.size >= 2;
    return element_number(std::exchange(rest, rest.from(2)).first(2)).value_or(0);
  };
  std::vector<uint64_t> words;
  while (rest.size >= 4 && load_be32(rest.data) != 0) {
    const uint16_t id = take();
    size_t fields = take();
    if (is_ipfix && fields == 0) {
      // A withdrawal means nothing over UDP (RFC 7011, 8.4).
      if (message.exporter) continue;
      // The set's own number stands for all templates of its kind (8.1).
      id == set.id ? facts.erase_all(message, topic) : erase_template(message, id, facts);
      continue;
    }
    size_t scopes = 0;
    if (is_of_options && is_ipfix) {
      take();
    } else if (is_of_options) {
      scopes = fields / 4;
      fields = scopes + take() / 4;
    }
    words.clear();
    for (size_t i = 0; i < fields && is_whole; ++i) {
      uint16_t number = take();
      const uint16_t size = take();
      uint32_t enterprise = i < scopes ? kScopeEnterprise : 0;
      if (is_ipfix && number & 0x8000) {
        number &= 0x7fff;
        enterprise = uint32_t{take()} << 16;
        enterprise |= take();
      }
      if (size > 0) words.push_back(enterprise_element(enterprise, number) << 16 | size);
    }
    // Even if this one is damaged, what follows must not be read by an older template of that number.
    erase_template(message, id, facts);
    if (!is_whole || id < kFirstTemplateId || words.empty()) return false;
    const Bytes value{reinterpret_cast<const uint8_t*>(words.data()), words.size() * sizeof words[0]};
    facts.put(message, topic, id, value, FactReach::Domain);
    ++count;
  }
  return true;
}

bool FlowTemplate::load(const ExportMessage& message, uint16_t id, ExporterFacts& facts) {
  Bytes value;
  for (const FactReach reach : {FactReach::Session, FactReach::Domain}) {
    for (const FactTopic topic : {FactTopic::Template, FactTopic::OptionsTemplate}) {
      if (!value.empty()) break;
      value = facts.find(message, topic, id, reach);
      is_of_options_ = topic == FactTopic::OptionsTemplate;
    }
  }
  if (value.empty()) return false;
  id_ = id;
  fields_.resize(value.size / 8);
  std::memcpy(fields_.data(), value.data, value.size);
  least_size_ = 0;
  for (const uint64_t field : fields_) least_size_ += (field & 0xffff) == kVariableSize ? 1 : field & 0xffff;
  return true;
}

bool FlowTemplate::take_record(Bytes& data, FlowRecord& record) const {
  record.clear();
  for (const uint64_t field : fields_) {
    size_t size = field & 0xffff;
    if (size == kVariableSize) {
      const size_t prefix = !data.empty() && data[0] == 255 ? 3 : 1;
      if (data.size < prefix) return false;
      size = prefix == 3 ? load_be16(data.data + 1) : data[0];
      data = data.from(prefix);
    }
    if (data.size < size) return false;
    record.add(field >> 16, data.first(size));
    data = data.from(size);
  }
  return true;
}

ExportMessage in_scope_of(ExportMessage message, const FlowRecord& options) {
  // Domain 0 is none in particular.
  if (const int64_t domain = options.number({ie::kDomain}).value_or(0)) message.domain = static_cast<uint32_t>(domain);
  return message;
}

void learn_options(const ExportMessage& message, const FlowRecord& options, ExporterFacts& facts) {
  if (const auto boot_time = element_time(options.find(ie::kInitTime), kSecond / 1000))
    facts.put_value(message, FactTopic::BootTime, 0, *boot_time, FactReach::Domain);
  const std::optional<int64_t> rate = options.sampling_rate();
  if (!rate) return;
  if (!message.exporter && *rate > 1) facts.put_value(message, FactTopic::SampledInFiles, 0, true, FactReach::Domain);
  if (const auto sampler = options.number({ie::kSamplerId, ie::kSelectorId})) {
    // A router may describe its samplers in one domain, and use them in others.
    facts.put_value(message, FactTopic::SamplerRate, *sampler, *rate, FactReach::Exporter);
    const auto sole = facts.find_value<SoleSampler>(message, FactTopic::SoleSampler);
    facts.put_value(message, FactTopic::SoleSampler, 0, with_sampler(sole, *sampler, *rate), FactReach::Domain);
    return;
  }
  const int64_t interface = options.number({kInterfaceScope, ie::kIngress}).value_or(0);
  const int64_t template_id = options.number({kTemplateScope, ie::kTemplateId}).value_or(0);
  if (interface || template_id >= kFirstTemplateId) {
    facts.put_value(message, interface ? FactTopic::InterfaceRate : FactTopic::TemplateRate,
                    interface ? interface : template_id, *rate, FactReach::Domain);
    facts.put_value(message, FactTopic::SoleSampler, 0, SoleSampler{kSeveralSamplers, 0}, FactReach::Domain);
    return;
  }
  SoleSampler whole{kSeveralSamplers, *rate};
  const auto card = options.number({kLineCardScope, ie::kLineCard});
  if (const auto part = card ? card : options.number({ie::kMeteringProcess})) {
    facts.put_value(message, card ? FactTopic::LineCardRate : FactTopic::ProcessRate, *part, *rate, FactReach::Domain);
    // Few records name their card or process, so its rate is also the domain's until another in this session differs.
    whole = with_sampler(facts.find_value<SoleSampler>(message, FactTopic::DomainRate, 0, FactReach::Session), *part,
                         *rate);
  }
  const bool is_of_system = !options.find(kSystemScope).empty();
  facts.put_value(message, FactTopic::DomainRate, 0, whole, is_of_system ? FactReach::Exporter : FactReach::Domain);
}

std::optional<int64_t> sampling_rate_of(const ExportMessage& message, const FlowRecord& record, uint16_t template_id,
                                        ExporterFacts& facts) {
  std::optional<int64_t> rate = record.sampling_rate();
  const auto look_up = [&](FactTopic topic, std::optional<int64_t> id) {
    if (!rate && id) rate = facts.find_value<int64_t>(message, topic, *id);
  };
  const auto sampler = record.number({ie::kSamplerId, ie::kSelectorId});
  look_up(FactTopic::SamplerRate, sampler);
  look_up(FactTopic::InterfaceRate, record.number({ie::kIngress}));
  if (template_id) look_up(FactTopic::TemplateRate, template_id);
  look_up(FactTopic::LineCardRate, record.number({ie::kLineCard}));
  look_up(FactTopic::ProcessRate, record.number({ie::kMeteringProcess}));
  if (rate) return rate;
  if (const auto whole = facts.find_value<SoleSampler>(message, FactTopic::DomainRate))
    return whole->rate ? std::optional(whole->rate) : std::nullopt;
  // Sampler 0 stands for none, unless it has been described.
  if (sampler) return *sampler == 0 ? std::optional<int64_t>(1) : std::nullopt;
  const auto sole = facts.find_value<SoleSampler>(message, FactTopic::SoleSampler);
  if (sole) return sole->rate ? std::optional(sole->rate) : std::nullopt;
  // The file that told a rate may be an earlier piece of this one's session.
  if (!message.exporter && facts.find_value<bool>(message, FactTopic::SampledInFiles)) return std::nullopt;
  return kRateUntold;
}

}  // namespace tq
