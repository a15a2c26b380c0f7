// What the engine gives a run for decrypting: the file of `--keylog`, if any, and a place for what came of it.
#pragma once

#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <string>

#include "base/descriptor.h"

namespace tq {

enum class TlsOutcome : uint8_t { Decrypted, Partial, NoKey, Failed };

// Each operator that decrypts counts connections for itself, since several may read the same ones. Thread-safe.
class TlsOutcomes {
 public:
  using Counts = std::array<uint64_t, 4>;  // by outcome

  // `reads_all` if the operator follows connections to their ends.
  void add(const void* reader, bool reads_all, TlsOutcome outcome, int64_t change);
  // Those of the operator that saw the most connections, and of them the most that it could not read.
  Counts counts() const;

 private:
  mutable std::mutex mutex_;
  std::map<std::pair<const void*, bool>, Counts> by_reader_;
};

struct KeySource {
  // A file that is large or may grow stays on the disk. Any other is read now, up to `limit` bytes. Throws RunError.
  void open(const std::string& key_log, size_t limit);

  std::string path;  // empty if there is no key log
  Descriptor file;
  std::string text;
  bool may_grow = false;  // the packets are read while they are being sent
  bool is_live = false;   // and the clock goes on without them, so a connection can wait
  std::atomic<bool> has_reader = false;
  TlsOutcomes outcomes;
};

}  // namespace tq
