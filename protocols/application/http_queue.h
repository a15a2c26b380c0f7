// The HTTP/1 requests of a connection that wait for their responses, which come in order.
//
// A gap can hide any number of messages. After one, a response is paired only if the sequence numbers prove with what.
#pragma once

#include "protocols/application/parser.h"

namespace tq {

class HttpQueue {
 public:
  struct Request {
    std::optional<uint64_t> pair;     // nothing if it is not known which request this is
    std::optional<int64_t> received;  // of the responses, when it was sent
    bool is_head = false;             // or may be, if it is not known
    bool is_connect = false;
    bool follows_gap = false;  // lost requests may be answered before it
  };

  explicit HttpQueue(Heap& heap) : waiting_(&heap) {}

  uint64_t add(Request request) {
    if (waiting_.size() == kMostWaiting) {
      waiting_.erase(waiting_.begin(), waiting_.begin() + kMostWaiting / 2);
      lacks_requests_ = true;
    }
    request.pair = next_pair_;
    request.follows_gap = std::exchange(has_gap_, false);
    waiting_.push_back(request);
    was_answered_unasked_ = false;
    return next_pair_++;
  }

  void lose_requests() { has_gap_ = !std::exchange(was_answered_unasked_, false); }
  // At least one.
  void lose_responses() {
    if (!waiting_.empty() && !lacks_requests_) waiting_.erase(waiting_.begin());
    doubt();
  }
  // Responses may have been lost.
  void doubt() { lacks_responses_ = true; }

  Request answer(const ParseContext& response, bool is_final) {
    // A request cannot be answered by bytes that its sender already had.
    const auto came_before = [&](const Request& each) { return !each.received || *each.received <= response.position; };
    const auto is_next_after = [&](const Request& each) { return each.received == response.position; };
    const bool is_in_doubt = lacks_requests_ || lacks_responses_ || (!waiting_.empty() && waiting_[0].follows_gap);
    if (waiting_.empty() || (is_in_doubt && !came_before(waiting_[0]))) {
      was_answered_unasked_ |= is_final && waiting_.empty() && !has_gap_;
      (waiting_.empty() ? has_gap_ : waiting_[0].follows_gap) &= !is_final;
      return {};
    }
    if (is_in_doubt) {
      if (const auto next = std::ranges::find_if(waiting_, is_next_after); next != waiting_.end()) {
        waiting_.erase(waiting_.begin(), next);
        lacks_requests_ = lacks_responses_ = false;
      }
      lacks_requests_ |= std::exchange(waiting_[0].follows_gap, false);
      lacks_responses_ &= waiting_.size() > 1 && came_before(waiting_[1]);
    }
    const bool is_known = !lacks_requests_ && !lacks_responses_;
    const Request request =
        is_known ? waiting_[0] : Request{.is_head = std::ranges::any_of(waiting_, &Request::is_head)};
    // So many are sure to have been answered.
    if (is_final && !lacks_requests_) waiting_.erase(waiting_.begin());
    return request;
  }

 private:
  static constexpr size_t kMostWaiting = 4096;

  std::pmr::vector<Request> waiting_;
  uint64_t next_pair_ = 0;
  bool lacks_requests_ = false;
  bool lacks_responses_ = false;
  bool has_gap_ = false;  // since the last request
  bool was_answered_unasked_ = false;
};

}  // namespace tq
