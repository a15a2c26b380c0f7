// Files of rows as input: the contract between records/, which reads them, and capture/, which merges them by time.
// Each row travels as a raw record that holds the cells that the query reads.
#pragma once

#include <functional>
#include <memory>

#include "base/bytes.h"
#include "base/report.h"

namespace tq {

// Of one file. Its functions throw RunError, with the file and the line.
class RowDecoder {
 public:
  // The record is borrowed until the call returns.
  using Emit = std::function<void(Bytes record, int64_t ts)>;

  virtual ~RowDecoder() = default;
  // Takes the next bytes; none at the end. `is_paused` if more may be long in coming.
  virtual void add(Bytes bytes, bool is_paused) = 0;
  // Emits some of the rows that those complete. Returns whether there are more, which must be read before add().
  virtual bool read(const Emit& emit) = 0;
  virtual size_t memory() const = 0;

  bool is_foreign = false;  // the file holds none of the input's rows
  std::string damage;       // why it ends early
};

struct RowInput {
  uint32_t number = 0;   // in the origins of its records, from 1
  std::string path;      // of a `source`; empty for the rows of -r
  int64_t lateness = 0;  // if more than the run's
  std::function<std::unique_ptr<RowDecoder>(const std::string& file, Report& report)> open;
};

}  // namespace tq
