// One open interface: libpcap's handle, its drop counters, and whether the link is up.
#pragma once

#include "capture/live/live_source.h"
#include "capture/packet_buffer.h"

struct pcap;

namespace tq {

class Tap {
 public:
  Tap(const std::string& name, uint32_t id, const LiveOptions& options, const std::string& filter, Report& report);

  const Origin& origin() const { return origin_; }
  // Readable when packets wait; negative once the interface is gone.
  int descriptor() const;

  // The oldest packet not yet taken, or null if the kernel has handed over no more. It stays valid until take().
  const Packet* peek();
  void take() { has_packet_ = false; }

  // Adds new drops to the report, and returns how many there were.
  uint64_t count_drops();
  // Warns when the interface goes down or comes back.
  void check_link();
  bool is_gone() const { return is_gone_; }

 private:
  void activate(const LiveOptions& options, uint32_t snap_length);
  void set_filter(const std::string& filter);
  void report_gone(const std::string& reason);

  Report& report_;
  std::unique_ptr<pcap, void (*)(pcap*)> handle_;
  Origin origin_;
  Packet packet_;
  bool has_packet_ = false;
  unsigned index_ = 0;  // the kernel's; 0 for `any`
  bool is_up_ = true;
  bool is_gone_ = false;
  uint32_t kernel_drops_ = 0;  // libpcap's counters, which wrap
  uint32_t interface_drops_ = 0;
};

}  // namespace tq
