#include "output/deferred_rows.h"

#include "base/hash.h"
#include "types/cell_ops.h"

namespace tq {

void DeferredRows::add(const std::string& name, std::span<const Column> columns, Row row) {
  for (size_t i = types_.size(); i < columns.size(); ++i) types_.push_back(columns[i].type);
  Partition& partition = partitions_[hash_bytes(Bytes::of(name), level_) % kPartitions];
  for (const Column& column : columns) {
    partition.pending += static_cast<char>(column.nulls[row]);
    if (!column.nulls[row]) write_cell(column.type, column.cell(row), partition.pending);
  }
  if (partition.pending.size() < kBlockSize) return;
  partition.blocks.append(file_, Bytes::of(partition.pending));
  std::string().swap(partition.pending);
}

void DeferredRows::replay(size_t partition, const std::function<void(std::span<const Column>)>& visitor) {
  std::vector<ColumnBuffer> cells;
  std::vector<Column> columns;
  for (const Type type : types_) columns.push_back(cells.emplace_back(type, 1).view());
  Arena arena;
  const auto replay_block = [&](Bytes rest) {
    while (!rest.empty()) {
      for (ColumnBuffer& cell : cells) {
        cell.set_null(0);
        cell.nulls()[0] = read_bytes(rest, 1)[0];
        if (!cell.nulls()[0]) read_cell(cell.type(), rest, cell.cell(0), arena);
      }
      visitor(columns);
    }
    arena.clear();
  };
  Partition rows = std::exchange(partitions_[partition], {});
  for (std::string bytes; rows.blocks.read(file_, bytes);) replay_block(Bytes::of(bytes));
  replay_block(Bytes::of(rows.pending));
}

}  // namespace tq
