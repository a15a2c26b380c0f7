// Lookup tables, read from the files that people and spreadsheets save.
#pragma once

#include <string>
#include <vector>

#include "types/time_zone.h"
#include "types/value.h"

namespace tq {

struct LookupTable {
  struct Column {
    std::string name;
    Type type = nullptr;
    std::vector<Value> cells;  // an empty cell is null
  };
  std::vector<Column> columns;  // at least one, all of one length
};

// Reads CSV with a header, or a one-column list, whose column is named `value` unless it has a header. Infers each
// column's type; a column that mixes addresses and nets is of nets. Throws RunError if the file cannot be read, and
// UsageError, with the line and the cause, if it is malformed or ambiguous.
LookupTable load_lookup_table(const std::string& path, const TimeZone& zone);

}  // namespace tq
