// The printed forms of fixed-size values, for writers of many rows. Each function writes at `out`, may scribble
// anywhere in the kLongestPrint bytes from there, and returns the end of its text.
#pragma once

#include <limits>

#include "types/cells.h"
#include "types/time_zone.h"

namespace tq {

constexpr size_t kLongestPrint = 128;

char* print_uint(char* out, uint64_t value);
char* print_int(char* out, int64_t value);
char* print_float(char* out, double value);
// Nanoseconds as seconds with nine decimals.
char* print_seconds(char* out, int64_t nanoseconds);
char* print_addr(char* out, const Addr& address);
char* print_net(char* out, const Net& net);
char* print_mac(char* out, int64_t mac);
char* print_flow(char* out, const Flow& flow);
// Writes two characters for each byte.
char* print_hex(char* out, Bytes bytes);

// Prints ISO 8601 times. It remembers the last second, as times come in runs.
class TimePrinter {
 public:
  explicit TimePrinter(TimeZone zone = {}) : zone_(std::move(zone)) {}
  char* print(char* out, int64_t time);

 private:
  void move_to(int64_t second);

  TimeZone zone_;
  int64_t second_ = std::numeric_limits<int64_t>::min();
  char text_[64] = {};
  size_t size_ = 0;
};

}  // namespace tq
