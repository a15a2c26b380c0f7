// Names a connection's application protocol by the content of its first payloads.
#pragma once

#include "protocols/application/parser.h"

namespace tq {

// It starts as zeros.
class ServiceGuess {
 public:
  // Null while it is unknown.
  const ApplicationProtocol* protocol() const { return protocol_; }
  bool is_open() const { return !protocol_ && payloads_[0] + payloads_[1] < kMostPayloads; }

  // `sample` lacks what concerns earlier payloads.
  void add(Side side, PayloadSample sample);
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
