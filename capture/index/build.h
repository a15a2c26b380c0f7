// Making time indexes: beside a capture, or inside a packed copy of it.
#pragma once

#include "capture/packet_source.h"

namespace tq {

struct IndexOptions {
  uint64_t every = 4 << 20;  // bytes of capture for each entry
  const RecordFormat* records = nullptr;
};

// Both throw RunError. Damage is a warning in the report: the packets before it are indexed.
void write_index(const std::string& path, const IndexOptions& options, const SourceContext& context);
void write_packed(const std::string& path, const std::string& output, const IndexOptions& options,
                  const SourceContext& context);

}  // namespace tq
