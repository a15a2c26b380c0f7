// Holds one chunk of the source at a time, and cuts it into batches with their stamps.
#pragma once

#include "executor/runtime/clock.h"
#include "executor/runtime/stages.h"
#include "protocols/decode/digester.h"

namespace tq {

class ChunkSlot {
 public:
  // What the graph needs of the source's batches.
  struct Needs {
    size_t batch_size = kBatchCapacity;
    bool headers = false;
    bool clocks = false;
    bool ordinals = false;
  };

  ChunkSlot(std::unique_ptr<Lane> lane, Network& network, const Needs& needs);

  // A copy of the source's region. Each is made when it is first needed.
  Region& region(size_t index = 0);
  const Chunk& chunk() const { return chunk_; }

  // Returns false at the end of input.
  bool read();
  // Follows read(). Chunks must come to the clock in their order.
  void slice(Clock& clock);
  // A clock that every operator has reached once it has had the chunk.
  int64_t clock() const { return slices_.empty() ? kLongAgo : slices_.back().after.clock; }
  void release() { lane_->release(); }
  // In place of both: it stands for the end of input.
  void hold_end();

  // Sends the chunk through the graph.
  void push();

  // The same, for threads: each part is prepared, and then fed to every stage.
  size_t parts() const { return std::max<size_t>(1, (slices_.size() + kSlicesOfAPart - 1) / kSlicesOfAPart); }
  void prepare(size_t part, bool shares_packets);
  void feed(const StageWork& stage) const;

 private:
  static constexpr size_t kSlicesOfAPart = 8;

  // A batch of a chunk, or just a move of the clock.
  struct Slice {
    size_t begin = 0;
    size_t end = 0;
    Stamp after;  // nothing earlier follows it
    bool starts_epoch = false;
    bool is_in_order = false;
  };

  // What a batch points to.
  struct BatchParts {
    Digest digest;
    std::array<Column, 2> columns;
  };

  uint64_t number_of(size_t i) const { return chunk_.list ? chunk_.list->first_number + i : chunk_.packets[i].number; }
  Batch batch_of(const Slice& slice, BatchParts& parts);

  std::unique_ptr<Lane> lane_;
  Network& network_;
  const Needs needs_;
  std::vector<std::unique_ptr<Region>> regions_;
  Chunk chunk_;
  Digester digester_;
  Digest digest_;
  std::array<BatchParts, kSlicesOfAPart> parts_;
  std::vector<Slice> slices_;
  std::span<const Slice> prepared_;
  std::vector<int64_t> clocks_;
  std::vector<uint64_t> ordinals_;
};

}  // namespace tq
