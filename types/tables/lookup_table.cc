// Finds a table's header among its rows, and gives each column a type.
#include "types/lookup_table.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <map>

#include "base/ascii.h"
#include "base/text_file.h"
#include "types/escape.h"
#include "types/tables/rows.h"
#include "types/text.h"

namespace tq {
namespace {

constexpr size_t kLargestTableFile = 256 << 20;
constexpr size_t kSampledRows = 200;
// A kind comes before those that can also hold its values.
constexpr Kind kCellKinds[] = {Kind::Bool, Kind::Int, Kind::UInt, Kind::Float,   Kind::Addr,
                               Kind::Net,  Kind::Mac, Kind::Time, Kind::Duration};

// What people and spreadsheets write for "no value", in a column that is not text.
bool is_missing(const std::string& text) {
  static constexpr std::string_view kWords[] = {"", "-", "n/a", "#n/a", "na", "nan", "null", "none"};
  return text.size() <= 4 && std::ranges::find(kWords, lower_case(text)) != std::end(kWords);
}

// Drops the marks between thousands and makes a decimal comma a point, but leaves 1,234, which could be either.
std::string plain_number(std::string text, bool may_have_decimal_comma) {
  static const RE2 spaced(R"(-?\d{1,3}([\x{a0}\x{202f}']\d{3})+([.,]\d+)?)");
  static const RE2 english(R"(-?\d{1,3}(,\d{3})+\.\d+)");
  static const RE2 continental(R"(-?\d{1,3}(\.\d{3})+,\d+)");
  static const RE2 decimal_comma(R"(-?(\d+,(\d\d?|\d{4,})|(0|\d{4,}),\d+))");
  if (RE2::FullMatch(text, english)) std::erase(text, ',');
  if (RE2::FullMatch(text, spaced)) std::erase_if(text, [](char c) { return c == '\'' || (c & 0x80); });
  if (RE2::FullMatch(text, continental)) std::erase(text, '.');
  if (may_have_decimal_comma && RE2::FullMatch(text, decimal_comma)) std::ranges::replace(text, ',', '.');
  return text;
}

class TableLoader {
 public:
  TableLoader(TableRows table, const TimeZone& zone) : table_(std::move(table)), rows_(table_.rows), zone_(zone) {}

  LookupTable load() {
    if (rows_.empty()) return {{{"value", type_of(Kind::Null), {}}}};
    find_columns();
    std::vector<std::string> names = columns_.size() == 1 ? take_list_header() : take_header();
    for (const TableRow& row : rows_) check_width(row);
    LookupTable result;
    for (size_t i = 0; i < columns_.size(); ++i)
      result.columns.push_back(read_column(columns_[i], std::move(names[i])));
    return result;
  }

 private:
  static const std::string& text_at(const TableRow& row, size_t column) {
    static const std::string none;
    return column < row.cells.size() ? row.cells[column].text : none;
  }

  std::optional<Value> parse(Type type, const std::string& text) const {
    if (std::optional<Value> value = parse_value(type, text, zone_)) return value;
    std::string other = text;
    if (other.starts_with("\u2212")) other.replace(0, 3, "-");
    if (type->kind == Kind::Bool) other = lower_case(other);
    if (type->kind == Kind::Mac) std::ranges::replace(other, '-', ':');
    if (type->kind == Kind::Time) std::ranges::replace(other, ' ', 'T');
    if (type->is_number()) other = plain_number(std::move(other), table_.separator == ';' || table_.separator == '\t');
    return other == text ? std::nullopt : parse_value(type, other, zone_);
  }

  // The type of at least half of a column's first cells; null for text.
  Type usual_type(size_t column) const {
    const auto sample = rows_.first(std::min(rows_.size(), kSampledRows));
    const auto present = std::ranges::count_if(sample, [&](auto& row) { return !is_missing(text_at(row, column)); });
    Type best = nullptr;
    ptrdiff_t most = 0;
    for (const Kind kind : kCellKinds) {
      const auto count = std::ranges::count_if(
          sample, [&](auto& row) { return parse(type_of(kind), text_at(row, column)).has_value(); });
      if (count <= most) continue;
      best = type_of(kind);
      most = count;
    }
    // Next to an address, even a few lines of title cannot be values.
    const bool is_distinctive = best && best->kind >= Kind::Addr && best->kind <= Kind::Mac && present < 8;
    return most * 2 >= present || is_distinctive ? best : nullptr;
  }

  // The table is as wide as most rows, less the columns that are empty in all of them.
  void find_columns() {
    std::map<size_t, size_t> rows_of_width;
    for (const TableRow& row : rows_) ++rows_of_width[row.cells.size()];
    for (const auto& [width, count] : rows_of_width) {
      if (width_ == 0 || count > rows_of_width.at(width_) || (width_ == 1 && table_.separator != '\n')) width_ = width;
    }
    for (size_t column = 0; column < width_; ++column) {
      const auto is_used = [&](auto& row) { return row.cells.size() >= width_ && !text_at(row, column).empty(); };
      if (std::ranges::any_of(rows_, is_used)) columns_.push_back(column);
    }
    if (columns_.empty()) columns_.push_back(0);
    for (size_t column = 0; column < width_; ++column) types_.push_back(usual_type(column));
  }

  bool is_value(const TableRow& row, size_t column) const {
    return types_[column] && parse(types_[column], text_at(row, column));
  }
  bool could_be_header(const TableRow& row) const {
    // A data frame's index is saved as a first column with no name.
    return std::ranges::all_of(columns_, [&](size_t column) {
      return text_at(row, column).empty() ? column == 0 && types_[0] == type_of(Kind::Int) : !is_value(row, column);
    });
  }

  // Only in a list of numbers or addresses can a title or a name be told from an entry.
  std::vector<std::string> take_list_header() {
    const size_t column = columns_[0];
    std::string name = "value";
    if (!types_[column]) {
      if (text_at(rows_[0], column) == name) rows_ = rows_.subspan(1);
      return {name};
    }
    for (; !is_value(rows_[0], column); rows_ = rows_.subspan(1)) {
      const std::string& text = text_at(rows_[0], column);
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
    for (const size_t column : columns_) {
      const std::string& name = text_at(header, column);
      if (std::ranges::find(names, name) != names.end()) {
        table_.fail(header.line, fmt::format("two columns are named `{}`", escaped(name)));
      }
      names.push_back(name.empty() ? "index" : name);
    }
    for (size_t column = width_; column < header.cells.size() && at + 1 < rows_.size(); ++column) {
      if (!text_at(header, column).empty()) fail_width(rows_[at + 1], header.cells.size());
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

  [[noreturn]] void fail_width(const TableRow& row, size_t width) const {
    table_.fail(row.line, fmt::format("this row has {} cells, and the table {} columns{}", row.cells.size(), width,
                                      row.cells.size() > width ? "; quote a cell that holds the separator" : ""));
  }
  void check_width(const TableRow& row) const {
    if (row.cells.size() <= columns_.back()) fail_width(row, width_);
    for (size_t column = width_; column < row.cells.size(); ++column) {
      if (!row.cells[column].text.empty()) fail_width(row, width_);
    }
  }

  // Stops at the first cell that is not of the column's type, and returns its row.
  const TableRow* read_cells(size_t index, LookupTable::Column& column) const {
    const bool is_text = column.type->kind == Kind::String;
    column.cells.clear();
    for (const TableRow& row : rows_) {
      const std::string& text = text_at(row, index);
      std::optional<Value> value = is_text ? Value::string(text) : parse(column.type, text);
      if (is_text ? text.empty() : is_missing(text)) value = Value::null(column.type);
      if (!value) return &row;
      column.cells.push_back(std::move(*value));
    }
    return nullptr;
  }

  LookupTable::Column read_column(size_t index, std::string name) const {
    LookupTable::Column column{std::move(name), type_of(Kind::Null)};
    if (rows_.empty()) return column;
    if (const Type usual = usual_type(index)) {
      const TableRow* misfit = nullptr;
      for (const Kind kind : kCellKinds) {
        column.type = type_of(kind);
        const TableRow* stop = read_cells(index, column);
        if (!stop) return column;
        if (!misfit || stop > misfit || (stop == misfit && column.type == usual)) misfit = stop;
      }
      if (!is_marked_as_text(*misfit, index)) fail_misfit(*misfit, index, column.name, usual);
    }
    column.type = type_of(Kind::String);
    read_cells(index, column);
    return column;
  }

  // Whether a cell has quotes that neither its content nor a program that quotes every cell explains.
  bool is_marked_as_text(const TableRow& row, size_t index) const {
    const TableCell& cell = row.cells[index];
    return cell.quoted && cell.text.find(table_.separator) == cell.text.npos &&
           !std::ranges::all_of(rows_, [&](auto& each) { return each.cells[index].quoted; });
  }

  [[noreturn]] void fail_misfit(const TableRow& row, size_t index, const std::string& name, Type usual) const {
    table_.fail(row.line, fmt::format("`{}` is no {}, unlike most of column `{}`; correct it, start the line with # to "
                                      "skip it, or put this cell alone in quotes to make the column text",
                                      escaped(text_at(row, index).substr(0, 60)), usual->name, escaped(name)));
  }

  TableRows table_;
  std::span<const TableRow> rows_;  // less the title and the header, once they are found
  const TimeZone& zone_;
  size_t width_ = 0;
  std::vector<size_t> columns_;  // those that are not empty
  std::vector<Type> types_;      // of all `width_` columns; null for text
};

}  // namespace

LookupTable load_lookup_table(const std::string& path, const TimeZone& zone) {
  return TableLoader(split_table(path, read_text_file(path, kLargestTableFile)), zone).load();
}

}  // namespace tq
