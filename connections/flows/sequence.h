// Finds the messages that an exporter's sequence numbers show to be lost.
#pragma once

#include <array>
#include <cstdint>

namespace tq {

class ExportSequence {
 public:
  // What one message holds.
  struct Counts {
    uint32_t flows = 0;
    uint32_t options = 0;
    uint32_t templates = 0;
    bool is_known = true;  // not if a template is lacking
  };
  // Negative when a late message fills a gap.
  struct Change {
    int64_t gaps = 0;
    int64_t missed = 0;
  };

  // The standard has the numbers count records if `counts_records`, and else messages. `missed` is in that unit.
  Change add(uint32_t number, const Counts& counts, bool counts_records);

 private:
  struct Gap {
    uint32_t from = 0;
    uint32_t size = 0;
    uint32_t missed = 0;
  };

  std::array<Gap, 8> gaps_{};  // the latest ones
  Counts last_counts_;
  uint32_t last_ = 0;
  uint8_t next_gap_ = 0;
  uint8_t habits_ = 0;  // a bit for each way of counting that fits this exporter; 0 before its first message
  bool was_behind_ = false;
};

}  // namespace tq
