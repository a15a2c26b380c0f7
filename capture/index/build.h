// Making indexes: beside a capture, or inside a packed copy of it.
#pragma once

#include "capture/packet_source.h"

namespace tq {

// Tells the keys of the packets of one stretch after another.
class KeyFinder {
 public:
  virtual ~KeyFinder() = default;
  // As IndexSearch::decoding.
  virtual uint64_t decoding() const = 0;
  virtual void add(std::span<Packet> packets) = 0;
  // The distinct keys of what was added since the last call, or nothing if they are not all known.
  virtual std::optional<std::vector<uint64_t>> take() = 0;
};

struct IndexOptions {
  uint64_t every = 4 << 20;  // bytes of capture for each entry
  const RecordFormat* records = nullptr;
  KeyFinder* keys = nullptr;  // without it, stretches have no filters
};

// Both throw RunError. Damage is a warning in the report: the packets before it are indexed.
void write_index(const std::string& path, const IndexOptions& options, const SourceContext& context);
void write_packed(const std::string& path, const std::string& output, const IndexOptions& options,
                  const SourceContext& context);

}  // namespace tq
