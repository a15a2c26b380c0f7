// The requests of one connection that wait for their responses.
#pragma once

#include <map>

#include "connections/kept_packet.h"
#include "protocols/application/parser.h"

namespace tq {

struct PendingRequest {
  explicit PendingRequest(Heap& heap) : record(heap), facts(&heap) {}

  int64_t ts = 0;
  int64_t exchange = 0;  // no other request of the run has the same
  uint64_t content = 0;
  KeptPacket record;  // if the plan reads it
  std::pmr::string facts;
};

class PendingRequests {
 public:
  explicit PendingRequests(Heap& heap) : by_pair_(&heap), heap_(heap) {}

  PendingRequest* find(Side asker, uint64_t pair) {
    const auto found = by_pair_.find(key_of(asker, pair));
    return found == by_pair_.end() ? nullptr : &found->second;
  }
  // Replaces any with the same pair.
  PendingRequest& add(Side asker, uint64_t pair) {
    if (by_pair_.size() >= kMostRequests) forget_older_half();
    return by_pair_.insert_or_assign(key_of(asker, pair), PendingRequest(heap_)).first->second;
  }
  void erase(Side asker, uint64_t pair) { by_pair_.erase(key_of(asker, pair)); }
  // For a request that `packet` completes.
  int64_t next_exchange(const Packet& packet) { return static_cast<int64_t>(uint64_t{packet.number} << 16 | count_++); }

 private:
  static constexpr size_t kMostRequests = 4096;

  static uint64_t key_of(Side asker, uint64_t pair) { return pair << 1 | asker; }
  void forget_older_half() {
    std::vector<int64_t> exchanges;
    for (const auto& [key, request] : by_pair_) exchanges.push_back(request.exchange);
    const auto middle = exchanges.begin() + std::ssize(exchanges) / 2;
    std::ranges::nth_element(exchanges, middle);
    std::erase_if(by_pair_, [&](const auto& entry) { return entry.second.exchange <= *middle; });
  }

  std::pmr::map<uint64_t, PendingRequest> by_pair_;
  Heap& heap_;
  uint16_t count_ = 0;
};

}  // namespace tq
