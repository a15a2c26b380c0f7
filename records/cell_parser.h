// Reads a table's cells as people and spreadsheets write them.
#pragma once

#include <span>

#include "records/rows.h"
#include "types/time_zone.h"
#include "types/value.h"

namespace tq {

// A kind comes before those that can also hold its values.
constexpr Kind kCellKinds[] = {Kind::Bool, Kind::Int, Kind::UInt, Kind::Float,   Kind::Addr,
                               Kind::Net,  Kind::Mac, Kind::Time, Kind::Duration};
constexpr size_t kSampledRows = 200;

// Whether this is a way to write "no value", in a column that is not text.
bool is_missing_cell(const std::string& text);

class CellParser {
 public:
  CellParser(char separator, const TimeZone& zone)
      : has_decimal_commas_(separator == ';' || separator == '\t'), zone_(zone) {}

  std::optional<Value> parse(Type type, const std::string& text) const;
  // The type of at least half of a column's cells in the first of these rows; null for text.
  Type usual_type(std::span<const TableRow> rows, size_t column) const;
  const TimeZone& zone() const { return zone_; }

 private:
  bool has_decimal_commas_;
  const TimeZone& zone_;
};

}  // namespace tq
