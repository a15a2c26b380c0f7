// Dates as people and spreadsheets write them: 2023/10/25, 25 Oct 2023, 25.10.2023, 10/25/2023 3:04 PM.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "types/time_zone.h"

namespace tq {

enum class DateOrder : uint8_t { DayMonthYear, MonthDayYear, YearMonthDay };

// Nothing if the text is no time in that order. One in ISO 8601 is read in any order.
std::optional<int64_t> parse_date(const std::string& text, DateOrder order, const TimeZone& zone);

// Finds the order in which all the cells of a column are dates.
class DateOrderFinder {
 public:
  void add(const std::string& text, const TimeZone& zone);

  // Nothing unless every cell is a date, and all the orders that fit give the same times.
  std::optional<DateOrder> order() const;
  // If several fit and differ: which cell, and how. Otherwise empty.
  std::string ambiguity() const;

 private:
  static constexpr size_t kOrders = 3;

  bool has_cells_ = false;
  std::array<bool, kOrders> fits_ = {true, true, true};
  std::array<std::string, kOrders> doubts_;  // the first cell on which an order and the next differ
};

}  // namespace tq
