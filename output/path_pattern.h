// Paths with {KEY}s. A key's text may come off the wire, so it is made into one harmless part of a file's name.
#pragma once

#include "types/print.h"
#include "types/sink.h"

namespace tq {

class PathPattern {
 public:
  PathPattern(const std::string& pattern, const Schema& keys, const TimeZone& zone);
  // `keys` has a column for each key.
  void expand(std::span<const Column> keys, Row row, std::string& path);

 private:
  struct Part {
    std::string text;
    size_t key = 0;  // which follows the text
  };

  void append_key(const Column& column, Row row, std::string& path);

  std::vector<Part> parts_;
  std::string ending_;
  TimePrinter times_;
};

}  // namespace tq
