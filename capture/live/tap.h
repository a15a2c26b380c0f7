// One open interface: libpcap's handle, its drop counters, and whether the link is up.
#pragma once

#include "capture/live/feed.h"
#include "capture/live/live_source.h"
#include "capture/packet_buffer.h"

struct pcap;

namespace tq {

class Tap final : public Feed {
 public:
  Tap(const std::string& name, uint32_t id, const LiveOptions& options, const std::string& filter, Report& report);

  int descriptor() const override;
  uint64_t count_drops() override;
  void check_link() override;

 private:
  bool receive() override;
  void activate(const LiveOptions& options, uint32_t snap_length);
  void set_filter(const std::string& filter);
  void report_gone(const std::string& reason);

  Report& report_;
  std::unique_ptr<pcap, void (*)(pcap*)> handle_;
  unsigned index_ = 0;  // the kernel's; 0 for `any`
  bool is_up_ = true;
  uint32_t kernel_drops_ = 0;  // libpcap's counters, which wrap
  uint32_t interface_drops_ = 0;
};

}  // namespace tq
