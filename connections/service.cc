#include "connections/service.h"

namespace tq {

ServiceProbes::ServiceProbes(std::span<const std::shared_ptr<const ApplicationProtocol>> declared) {
  for (const ApplicationProtocol* protocol : application_protocols_with(declared)) {
    for (const bool is_tcp : {false, true}) {
      if (protocol->name.empty() || !protocol->runs_over(is_tcp)) continue;
      over_[is_tcp].all.push_back(protocol);
      if (std::ranges::count(application_protocols(), protocol)) over_[is_tcp].registered.push_back(protocol);
      for (const uint16_t port : protocol->ports) over_[is_tcp].by_port[port].push_back(protocol);
    }
  }
}

const ApplicationProtocol* ServiceProbes::recognize(const PayloadSample& sample, bool is_early) const {
  const auto& [all, registered, by_port] = over_[sample.is_tcp];
  const ApplicationProtocol* plausible = nullptr;
  for (const uint16_t port : {std::min(sample.sport, sample.dport), std::max(sample.sport, sample.dport)}) {
    const auto expected = by_port.find(port);
    for (size_t i = 0; expected != by_port.end() && i < expected->second.size(); ++i) {
      const Fit fit = expected->second[i]->probe(sample);
      if (fit == Fit::Certain) return expected->second[i];
      if (fit == Fit::Plausible && !plausible) plausible = expected->second[i];
    }
  }
  for (const ApplicationProtocol* protocol : is_early ? all : registered) {
    if (protocol->probe(sample) == Fit::Certain) return protocol;
  }
  return plausible;
}

void ServiceGuess::add(Side side, PayloadSample sample, const ServiceProbes& probes) {
  sample.is_first = payloads_[side]++ == 0;
  sample.previous = {last_[side], sizes_[side]};
  sample.earlier = {last_[1 - side], sizes_[1 - side]};
  protocol_ = probes.recognize(sample, payloads_[side] <= 2);
  sizes_[side] = static_cast<uint8_t>(std::min(sample.bytes.size, kKeptBytes));
  std::copy_n(sample.bytes.data, sizes_[side], last_[side]);
}

}  // namespace tq
