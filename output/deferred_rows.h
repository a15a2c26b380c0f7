// Rows that wait on disk until their files can be opened. They are divided by a hash of the file's name, so that all
// the rows of one file come back together, and in order.
#pragma once

#include <array>
#include <functional>
#include <vector>

#include "base/spill_list.h"
#include "types/column.h"

namespace tq {

class DeferredRows {
 public:
  static constexpr size_t kPartitions = 32;
  static constexpr size_t kBlockSize = 8 << 10;

  // Rows that are deferred again need another `level`, to be divided anew.
  DeferredRows(SpillFile& file, size_t level) : file_(file), level_(level) {}

  void add(const std::string& name, std::span<const Column> columns, Row row);
  // Gives each row of a partition as the first of its columns.
  void replay(size_t partition, const std::function<void(std::span<const Column>)>& visitor);

 private:
  struct Partition {
    SpillList blocks;
    std::string pending;
  };

  SpillFile& file_;
  size_t level_;
  std::vector<Type> types_;
  std::array<Partition, kPartitions> partitions_;
};

}  // namespace tq
