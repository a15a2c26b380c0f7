// An interface read through libpcap, which knows every link type and says what is wrong with a name or a filter.
#pragma once

#include "capture/live/feed.h"
#include "capture/live/link.h"
#include "capture/live/live_source.h"

struct pcap;

namespace tq {

// The kernel hands over a block of packets when it is full, or after this long.
constexpr int kBlockTimeoutMilliseconds = 20;

class Tap final : public Feed {
 public:
  Tap(const std::string& name, uint32_t id, const LiveOptions& options, const std::string& filter, Report& report);

  int descriptor() const override;
  uint64_t count_drops() override;
  void check_link() override { link_.check(); }
  bool is_gone() const override { return link_.is_gone(); }

 private:
  bool receive() override;
  void activate(const LiveOptions& options, uint32_t snap_length);
  void set_filter(const std::string& filter);

  Report& report_;
  std::unique_ptr<pcap, void (*)(pcap*)> handle_;
  Link link_;
  uint32_t kernel_drops_ = 0;  // libpcap's counter, which wraps
};

}  // namespace tq
