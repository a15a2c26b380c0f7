// Names a connection's application protocol by the content of its first payloads.
#pragma once

#include <unordered_map>

#include "protocols/application/parser.h"

namespace tq {

// The protocols that name a service.
class ServiceProbes {
 public:
  explicit ServiceProbes(std::span<const std::shared_ptr<const ApplicationProtocol>> declared);

  // Null if none is sure. The probes of declared protocols cost more, so away from their ports they are asked only if
  // the payload `is_early`.
  const ApplicationProtocol* recognize(const PayloadSample& sample, bool is_early) const;

 private:
  struct Transport {
    std::vector<const ApplicationProtocol*> all;
    std::array<std::vector<const ApplicationProtocol*>, 256> by_start;  // those that a first byte does not rule out
    std::vector<const ApplicationProtocol*> registered;
    std::unordered_map<uint16_t, std::vector<const ApplicationProtocol*>> by_port;
  };

  Transport over_[2];  // UDP, and TCP
};

// It starts as zeros.
class ServiceGuess {
 public:
  // Null while it is unknown.
  const ApplicationProtocol* protocol() const { return protocol_; }
  bool is_open() const { return !protocol_ && payloads_[0] + payloads_[1] < kMostPayloads; }

  // `sample` lacks what concerns earlier payloads.
  void add(Side side, PayloadSample sample, const ServiceProbes& probes);
  void settle(const ApplicationProtocol* protocol) {
    protocol_ = protocol && !protocol->name.empty() ? protocol : nullptr;
  }

 private:
  static constexpr int kMostPayloads = 24;
  static constexpr size_t kKeptBytes = 16;

  const ApplicationProtocol* protocol_ = nullptr;
  uint8_t last_[2][kKeptBytes] = {};
  uint8_t sizes_[2] = {};
  uint8_t payloads_[2] = {};
};

}  // namespace tq
