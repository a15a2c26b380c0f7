// MD5, SHA-1 and SHA-256 of bytes that come in pieces, by OpenSSL.
#pragma once

#include <array>
#include <string>

#include "base/bytes.h"

namespace tq {

// It holds no memory but its own, so it can live in an operator's heap.
class RunningHashes {
 public:
  // Computes those that are wanted, in the order above.
  explicit RunningHashes(std::array<bool, 3> wanted);

  void add(Bytes bytes);
  // In hex; empty for one that is not wanted.
  std::array<std::string, 3> finish();

 private:
  struct alignas(8) Context {
    uint8_t bytes[112];
  };

  std::array<Context, 3> contexts_;
  std::array<bool, 3> wanted_;
};

}  // namespace tq
