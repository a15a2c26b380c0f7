#include "connections/service.h"

#include <unordered_map>

namespace tq {
namespace {

// The protocols that name a service over one transport.
struct ServiceCandidates {
  explicit ServiceCandidates(bool is_tcp) {
    for (const ApplicationProtocol* protocol : application_protocols()) {
      if (protocol->name.empty() || !protocol->runs_over(is_tcp)) continue;
      all.push_back(protocol);
      for (const uint16_t port : protocol->ports) by_port[port].push_back(protocol);
    }
  }

  std::vector<const ApplicationProtocol*> all;
  std::unordered_map<uint16_t, std::vector<const ApplicationProtocol*>> by_port;
};

const ApplicationProtocol* recognize(const PayloadSample& sample) {
  static const ServiceCandidates candidates[] = {ServiceCandidates(false), ServiceCandidates(true)};
  const auto& [all, by_port] = candidates[sample.is_tcp];
  const ApplicationProtocol* plausible = nullptr;
  for (const uint16_t port : {std::min(sample.sport, sample.dport), std::max(sample.sport, sample.dport)}) {
    const auto expected = by_port.find(port);
    for (size_t i = 0; expected != by_port.end() && i < expected->second.size(); ++i) {
      const Fit fit = expected->second[i]->probe(sample);
      if (fit == Fit::Certain) return expected->second[i];
      if (fit == Fit::Plausible && !plausible) plausible = expected->second[i];
    }
  }
  for (const ApplicationProtocol* protocol : all) {
    if (protocol->probe(sample) == Fit::Certain) return protocol;
  }
  return plausible;
}

}  // namespace

void ServiceGuess::add(Side side, PayloadSample sample) {
  sample.is_first = payloads_[side]++ == 0;
  sample.previous = {last_[side], sizes_[side]};
  sample.earlier = {last_[1 - side], sizes_[1 - side]};
  protocol_ = recognize(sample);
  sizes_[side] = static_cast<uint8_t>(std::min(sample.bytes.size, kKeptBytes));
  std::copy_n(sample.bytes.data, sizes_[side], last_[side]);
}

}  // namespace tq
