#include "records/header.h"

#include <fmt/core.h>

#include <map>
#include <set>

#include "records/dates.h"
#include "types/escape.h"

namespace tq {
namespace {

[[noreturn]] void fail_width(const TableText& table, const TableRow& row, size_t width) {
  table.fail(row.line, fmt::format("this row has {} cells, and the table {} columns{}", row.cells.size(), width,
                                   row.cells.size() > width ? "; quote a cell that holds the separator" : ""));
}

class HeaderFinder {
 public:
  HeaderFinder(const TableText& table, const CellParser& parser) : table_(table), parser_(parser) {}

  TableHeader find() {
    find_columns();
    if (rows_.empty()) return {};
    std::vector<std::string> names = columns_.size() == 1 ? take_list_header() : take_header();
    return {width_, columns_, std::move(names), first_rows_.size() - rows_.size()};
  }

 private:
  // The table is as wide as most rows, less the columns that are empty in all of them.
  void find_columns() {
    std::map<size_t, size_t> rows_of_width;
    std::vector<size_t> widest_row_using(kMostTableColumns);
    RowReader reader = table_.rows();
    for (TableRow row; reader.read(row);) {
      const size_t width = row.cells.size();
      ++rows_of_width[width];
      for (size_t i = 0; i < width; ++i) {
        if (!row.cells[i].text.empty()) widest_row_using[i] = std::max(widest_row_using[i], width);
      }
    }
    if (!reader.fault().empty()) table_.fail(reader.fault_line(), reader.fault());
    for (const auto& [width, count] : rows_of_width) {
      if (width_ == 0 || count > rows_of_width.at(width_) || (width_ == 1 && table_.separator != '\n')) width_ = width;
    }
    for (size_t column = 0; column < width_; ++column) {
      if (widest_row_using[column] >= width_) columns_.push_back(column);
      types_.push_back(parser_.usual_type(rows_, column));
    }
  }

  bool is_value(const TableRow& row, size_t column) const {
    return types_[column] && parser_.parse(types_[column], row.text_at(column));
  }
  bool could_be_header(const TableRow& row) const {
    // A data frame's index is saved as a first column with no name.
    return std::ranges::all_of(columns_, [&](size_t column) {
      return row.text_at(column).empty() ? column == 0 && types_[0] == type_of(Kind::Int) : !is_value(row, column);
    });
  }

  bool heads_dates(size_t column) const {
    DateOrderFinder dates;
    for (const TableRow& row : rows_.subspan(1)) {
      if (!is_missing_cell(row.text_at(column))) dates.add(row.text_at(column), parser_.zone());
    }
    const bool has_digit = rows_[0].text_at(column).find_first_of("0123456789") != std::string::npos;
    return dates.order() && !has_digit;
  }

  // Only in a list of numbers, dates or addresses can a title or a name be told from an entry.
  std::vector<std::string> take_list_header() {
    const size_t column = columns_[0];
    std::string name = "value";
    if (!types_[column]) {
      if (heads_dates(column)) name = rows_[0].text_at(column);
      if (rows_[0].text_at(column) == name) rows_ = rows_.subspan(1);
      return {name};
    }
    for (; !is_value(rows_[0], column); rows_ = rows_.subspan(1)) {
      const std::string& text = rows_[0].text_at(column);
      const bool is_mistyped = text.find_first_not_of("0123456789abcdefABCDEF.:/") == text.npos && text.size() > 4;
      if (is_mistyped || text.find_first_of("0123456789") == 0) break;
      name = text.find(' ') != text.npos && rows_[1].follows_gap ? "value" : text;
    }
    return {name};
  }

  std::vector<std::string> take_header() {
    const bool is_typed = std::ranges::any_of(types_, std::identity());
    size_t at = 0;
    while (at < rows_.size() && !could_be_header(rows_[at])) ++at;
    // Details of an export may look like a header, but a gap sets them apart from the real one.
    for (size_t next = at + 1; is_typed && next < std::min<size_t>(rows_.size(), 20); ++next) {
      if (rows_[next].follows_gap && could_be_header(rows_[next]) && !has_data(rows_.subspan(at, next - at))) at = next;
    }
    if (at == rows_.size() || has_data(rows_.first(at))) {
      table_.fail(rows_[0].line, "a table of several columns needs a header that names each of them");
    }
    const TableRow& header = rows_[at];
    std::vector<std::string> names;
    std::set<std::string_view> taken;
    for (const size_t column : columns_) {
      const std::string& name = header.text_at(column);
      if (!taken.insert(name).second) {
        table_.fail(header.line, fmt::format("two columns are named `{}`", escaped(name)));
      }
      names.push_back(name.empty() ? "index" : name);
    }
    for (size_t column = width_; column < header.cells.size() && at + 1 < rows_.size(); ++column) {
      if (!header.text_at(column).empty()) fail_width(table_, rows_[at + 1], header.cells.size());
    }
    rows_ = rows_.subspan(at + 1);
    return names;
  }

  // Whether these rows look like part of the table, which must not be skipped as a title.
  bool has_data(std::span<const TableRow> rows) const {
    const auto is_data = [&](const TableRow& row) {
      const auto fits = [&](size_t column) { return !types_[column] || is_value(row, column); };
      return row.cells.size() >= width_ && std::ranges::all_of(columns_, fits) &&
             std::ranges::any_of(types_, std::identity());
    };
    const size_t count = std::ranges::count_if(rows, is_data);
    return count * 2 > rows.size() || (count > 0 && !rows.data()[rows.size()].follows_gap);
  }

  const TableText& table_;
  const CellParser& parser_;
  const std::vector<TableRow> first_rows_ = table_.rows().read_some(kSampledRows);
  std::span<const TableRow> rows_ = first_rows_;  // less the title and the header, once they are found
  size_t width_ = 0;
  std::vector<size_t> columns_;
  std::vector<Type> types_;  // of all `width_` columns; null for text
};

}  // namespace

TableHeader find_table_header(const TableText& table, const CellParser& parser) {
  return HeaderFinder(table, parser).find();
}

void check_row_width(const TableText& table, const TableHeader& header, const TableRow& row) {
  if (row.cells.size() <= header.columns.back()) fail_width(table, row, header.width);
  for (size_t column = header.width; column < row.cells.size(); ++column) {
    if (!row.cells[column].text.empty()) fail_width(table, row, header.width);
  }
}

}  // namespace tq
