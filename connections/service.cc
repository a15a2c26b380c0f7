#include "connections/service.h"

namespace tq {

ServiceProbes::ServiceProbes(std::span<const std::shared_ptr<const ApplicationProtocol>> declared) {
  for (const ApplicationProtocol* protocol : application_protocols_with(declared)) {
    for (const bool is_tcp : {false, true}) {
      if (protocol->name.empty() || !protocol->runs_over(is_tcp)) continue;
      over_[is_tcp].all.push_back(protocol);
      for (size_t start = 0; start < protocol->foreign_starts.size(); ++start) {
        if (!protocol->foreign_starts[start]) over_[is_tcp].by_start[start].push_back(protocol);
      }
      if (std::ranges::count(application_protocols(), protocol)) over_[is_tcp].registered.push_back(protocol);
      for (const uint16_t port : protocol->ports) over_[is_tcp].by_port[port].push_back(protocol);
    }
  }
}

const ApplicationProtocol* ServiceProbes::recognize(const PayloadSample& sample, bool is_early) const {
  const auto& [all, by_start, registered, by_port] = over_[sample.is_tcp];
  const ApplicationProtocol* plausible = nullptr;
  for (const uint16_t port : {std::min(sample.sport, sample.dport), std::max(sample.sport, sample.dport)}) {
    const auto expected = by_port.find(port);
    for (size_t i = 0; expected != by_port.end() && i < expected->second.size(); ++i) {
      const Fit fit = expected->second[i]->probe(sample);
      if (fit == Fit::Certain) return expected->second[i];
      if (fit == Fit::Plausible && !plausible) plausible = expected->second[i];
    }
  }
  const bool is_short = sample.bytes.size < ApplicationProtocol::kBytesForAProbe;
  for (const ApplicationProtocol* protocol : !is_early ? registered : is_short ? all : by_start[sample.bytes[0]]) {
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
