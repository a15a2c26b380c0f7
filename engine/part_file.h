// The file that holds a partial state. docs/stored-formats.md describes its form.
#pragma once

#include <set>

#include "capture/packet_source.h"
#include "engine/tq.h"
#include "optimizer/split.h"
#include "output/destination.h"

namespace tq {

// One run over packets. A merged part lists all those that went into it.
struct PartLeaf {
  uint64_t id = 0;  // the same for the same run
  Share share;
  int64_t earliest = INT64_MAX;
  int64_t latest = INT64_MIN;
};

struct PartSummary {
  uint64_t fingerprint = 0;
  uint64_t packets = 0;
  uint64_t bytes = 0;
  uint64_t kernel_drops = 0;
  uint64_t interface_drops = 0;
  uint64_t late = 0;
  uint64_t overflows = 0;
  uint64_t incomplete_messages = 0;
  uint64_t is_incomplete = 0;  // for another reason than these counts
  uint64_t leaf_count = 0;
};

constexpr std::string_view kPartMagic = "TQPART";
constexpr uint16_t kPartVersion = 1;

// A source whose runs can be stored.
class LeafSource : public PacketSource {
 public:
  // Once it has been read.
  virtual std::vector<PartLeaf> leaves() const = 0;
};

// `name` tells this input from others.
std::unique_ptr<LeafSource> as_leaf(std::unique_ptr<PacketSource> packets, const std::string& name, Share share);

// The stored rows of the parts, in order, as Halves::loads wants them. Their reports are added to the run's. Throws
// RunError for a damaged part, and UsageError for one that is repeated or of another query, or, unless
// `may_lack_shares`, for a missing share.
std::unique_ptr<LeafSource> open_parts(const std::vector<InputPath>& inputs, const std::set<uint64_t>& fingerprints,
                                       bool may_lack_shares, const SourceContext& context);

// Throws RunError for a file that is no part, or a damaged one.
uint64_t fingerprint_of_part(const std::string& path);

class PartWriter {
 public:
  PartWriter(const std::string& path, size_t cuts);
  ~PartWriter();

  std::vector<Sink*> sinks() const;
  void finish(uint64_t fingerprint, const std::vector<PartLeaf>& leaves, const RunReport& report);

 private:
  class CutSink;

  void write_frame();

  OutputFile file_;
  std::string rows_;
  std::vector<std::unique_ptr<CutSink>> sinks_;
};

}  // namespace tq
