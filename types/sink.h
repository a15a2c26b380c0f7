// Where results go: the contract between the executor and the writers of rows and packets.
#pragma once

#include <string>
#include <vector>

#include "types/column.h"

namespace tq {

// What a number measures, for formats that show units.
enum class Unit : uint8_t { None, Bytes };

struct Field {
  std::string name;
  Type type = nullptr;
  Unit unit = Unit::None;
};
using Schema = std::vector<Field>;

// One thread at a time calls any of a run's sinks.
class Sink {
 public:
  virtual ~Sink() = default;
  // The columns are borrowed until the call returns.
  virtual void write(std::span<const Column> columns, Rows rows) = 0;
  // For a path with keys under a window: no more rows of this window follow, so its files can be completed.
  virtual void close_window(int64_t /*window_id*/) {}
  // The rows that follow replace those since the last call: a preview of a result that is still being aggregated.
  virtual void begin_preview() {}
  // Hands what has been written to its reader.
  virtual void flush() {}
  // Whether its reader has left. The run ends early once no sink wants more.
  virtual bool is_abandoned() const { return false; }
};

}  // namespace tq
