#include "executor/runtime/chunk_slot.h"

namespace tq {

ChunkSlot::ChunkSlot(std::unique_ptr<Lane> lane, Network& network, const Needs& needs)
    : lane_(std::move(lane)), network_(network), needs_(needs) {
  lane_->allow_lists();
}

Region& ChunkSlot::region(size_t index) {
  if (index == regions_.size()) regions_.push_back(network_.make_source_region());
  return *regions_[index];
}

bool ChunkSlot::read() {
  const std::optional<Chunk> chunk = lane_->next();
  if (!chunk) return false;
  chunk_ = *chunk;
  digest_ = digester_.digest(chunk_.packets, chunk_.list, needs_.headers);
  return true;
}

void ChunkSlot::slice(Clock& clock) {
  const std::span<const Packet> packets = chunk_.packets;
  slices_.clear();
  if (clocks_.size() < packets.size()) {
    clocks_.resize(packets.size());
    if (needs_.ordinals) ordinals_.resize(packets.size());
  }
  // Even batches keep a chunk's last one from being tiny.
  const size_t batches = (packets.size() + needs_.batch_size - 1) / needs_.batch_size;
  const size_t even_size = batches ? (packets.size() + batches - 1) / batches : 0;
  const size_t batch_size = std::min(round_up(even_size, 32), needs_.batch_size);
  for (size_t begin = 0; begin < packets.size();) {
    size_t count = std::min(batch_size, packets.size() - begin);
    Slice& slice = slices_.emplace_back(Slice{.begin = begin, .after = {0, 0, 0}});
    if (needs_.clocks) {
      const uint64_t epoch = clock.epoch();
      slice.is_in_order = clock.pass_if_in_order(digest_.FrameList::part(begin, count));
      if (!slice.is_in_order) count = clock.read(digest_.part(begin, count), &packets[begin], &clocks_[begin]);
      slice.after = {clock.epoch(), clock.now()};
      slice.starts_epoch = clock.epoch() != epoch;
    }
    slice.end = begin += count;
    if (needs_.ordinals) slice.after.ordinal = count ? number_of(begin - 1) + 1 : number_of(begin);
  }
  if (needs_.clocks && chunk_.idle_clock > clock.now()) {
    clock.move_to(chunk_.idle_clock);
    slices_.push_back({.after = {clock.epoch(), clock.now()}});
  }
}

void ChunkSlot::hold_end() {
  chunk_ = {};
  slices_ = {{.after = Stamp::end()}};
}

Batch ChunkSlot::batch_of(const Slice& slice, BatchParts& parts) {
  static constexpr std::array<uint64_t, kBatchCapacity> kNoOrdinals{};
  const std::span<Packet> packets = chunk_.packets.subspan(slice.begin, slice.end - slice.begin);
  for (size_t i = slice.begin; needs_.ordinals && i < slice.end; ++i) ordinals_[i] = number_of(i);
  parts.digest = digest_.part(slice.begin, packets.size());
  parts.columns = {
      {{type_of(Kind::Packet), packets.data(), kNoNulls, &parts.digest}, {type_of(Kind::Time), parts.digest.times}}};
  return {.columns = parts.columns,
          .rows = first_rows(packets.size()),
          .epoch = slice.after.epoch,
          .clocks = slice.is_in_order ? parts.digest.times : clocks_.data() + slice.begin,
          .ordinals = needs_.ordinals ? ordinals_.data() + slice.begin : kNoOrdinals.data(),
          .block = chunk_.list ? chunk_.list->bytes() : Bytes()};
}

void ChunkSlot::push() {
  Region& first = region();
  for (const Slice& slice : slices_) {
    if (slice.starts_epoch) first.advance({slice.after.epoch});
    if (slice.begin < slice.end) first.push(batch_of(slice, parts_[0]));
    first.advance(slice.after);
  }
}

void ChunkSlot::prepare(size_t part, bool shares_packets) {
  const std::span<const Slice> rest = std::span(slices_).subspan(part * kSlicesOfAPart);
  prepared_ = rest.first(std::min(kSlicesOfAPart, rest.size()));
  for (size_t i = 0; i < prepared_.size(); ++i) {
    Region& own = region(i);
    if (prepared_[i].begin == prepared_[i].end) continue;
    own.prepare(batch_of(prepared_[i], parts_[i]));
    if (shares_packets) own.share_packets();
  }
}

void ChunkSlot::feed(const StageWork& stage) const {
  for (size_t i = 0; i < prepared_.size(); ++i) {
    const Slice& slice = prepared_[i];
    for (const auto& [leaf, receiver] : stage.feeds) {
      if (slice.starts_epoch) receiver->advance({slice.after.epoch});
    }
    for (const auto& [leaf, receiver] : stage.feeds) {
      const Batch& batch = regions_[i]->prepared(leaf);
      if (slice.begin < slice.end && !batch.rows.empty()) receiver->push(batch);
    }
    for (const auto& [leaf, receiver] : stage.feeds) receiver->advance(slice.after);
  }
  if (stage.drains) stage.drains->drain(stage.partition);
  if (stage.merges) stage.merges->merge();
}

}  // namespace tq
