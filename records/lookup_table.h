// Lookup tables, read from the files that people and spreadsheets save.
#pragma once

#include <string>
#include <vector>

#include "types/time_zone.h"
#include "types/value.h"

namespace tq {

// A column's cells, in one flat array.
class TableCells {
 public:
  TableCells() = default;
  // With room for so many cells, and for so many bytes of text in them.
  TableCells(Type type, size_t count, size_t text_size);
  TableCells(TableCells&&) = default;
  TableCells& operator=(TableCells&&) = default;

  void add(const void* cell);
  void add_null();

  size_t size() const { return nulls_.size(); }
  size_t memory() const { return cells_.size() + text_.size() + nulls_.size() / 8; }
  bool is_null(size_t row) const { return nulls_[row]; }
  // All zero bytes if null.
  const void* cell(size_t row) const { return &cells_[row * type_->width]; }
  // Of the cells that are not null.
  Value to_list() const;

 private:
  Type type_ = type_of(Kind::Null);
  std::vector<uint8_t> cells_;
  std::vector<bool> nulls_;
  std::vector<uint8_t> text_;  // never grows past its first capacity, as cells point into it
};

struct LookupTable {
  struct Column {
    std::string name;
    Type type = nullptr;
    TableCells cells;            // an empty cell is null
    std::string date_ambiguity;  // if it is text only because its dates can be read in several ways
  };
  std::vector<Column> columns;  // at least one, all of one length
  std::string path;
};

// Reads CSV with a header, or a one-column list, whose column is named `value` unless it has a header. Infers each
// column's type; a column that mixes addresses and nets is of nets. Throws RunError if the file cannot be read, and
// UsageError, with the line and the cause, if it is malformed or ambiguous. Takes its size off `memory_left`, or throws
// UsageError before it would exceed that.
// With `like`, it has the columns of that table instead, each of the same type.
LookupTable load_lookup_table(const std::string& path, const TimeZone& zone, size_t& memory_left,
                              const LookupTable* like = nullptr);

// A column as the right side of `in`. It draws on `memory_left` likewise, also for the set that `in` will make.
Value list_column(const LookupTable& table, const LookupTable::Column& column, size_t& memory_left);

}  // namespace tq
