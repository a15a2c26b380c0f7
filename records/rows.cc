#include "records/rows.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/error.h"

namespace tq {
namespace {

// ASCII's, the no-break ones, the zero-width one and the ideographic one.
constexpr std::string_view kTableSpaces[] = {" ", "\t", {"\0", 1}, "\u00a0", "\u202f", "\u200b", "\u3000"};

// How many of the first rows a separator splits into the commonest number of cells; 0 unless that is above one.
size_t rows_in_agreement(std::string_view text, char separator) {
  std::map<size_t, size_t> rows_of_width;
  for (const TableRow& row : RowReader(text, separator).read_some(200)) ++rows_of_width[row.cells.size()];
  const size_t unsplit = std::exchange(rows_of_width[1], 0);
  size_t best = 0;
  size_t split = 0;
  for (const auto& [width, count] : rows_of_width) {
    best = std::max(best, count);
    split += count;
  }
  return split >= unsplit ? best : 0;
}

char find_separator(const TableText& table) {
  const std::string_view text = table.text;
  if (text.starts_with("sep=") && text.find('\n') == 5) return text[4];
  char best = '\n';
  char rival = 0;
  size_t most = 0;
  for (const char separator : {'\t', ',', ';', '|'}) {
    const size_t count = rows_in_agreement(text, separator);
    if (count == most && most > 0 && best != '\t') rival = separator;
    if (count <= most) continue;
    most = count;
    best = separator;
    rival = 0;
  }
  if (rival) {
    table.fail(1, fmt::format("cells may be separated by `{}` or by `{}`; say which in a first line such as `sep={}`",
                              best, rival, rival));
  }
  return best;
}

}  // namespace

std::string_view without_spaces(std::string_view text) {
  const auto is_plain = [](char c) { return c > ' ' && !(c & 0x80); };
  if (text.empty() || (is_plain(text.front()) && is_plain(text.back()))) return text;
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : kTableSpaces) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

const std::string& TableRow::text_at(size_t column) const {
  static const std::string none;
  return column < cells.size() ? cells[column].text : none;
}

bool RowReader::read(TableRow& row) {
  for (row.follows_gap = false; !rest_.empty() && fault_.empty(); ++line_) {
    if (!has_no_remarks_ && is_remark(without_spaces(rest_.substr(0, rest_.find('\n'))))) {
      take_until('\n', '\n');
      rest_.remove_prefix(!rest_.empty());
      continue;
    }
    row.line = line_;
    size_t width = 0;
    bool is_empty = true;
    for (bool more = true; more; rest_.remove_prefix(!rest_.empty())) {
      // Spreadsheets may pad a row with thousands of empty cells.
      const size_t column = std::min(width++, kMostTableColumns);
      if (column == row.cells.size()) row.cells.emplace_back();
      read_cell(row.cells[column]);
      more = !rest_.empty() && rest_[0] != '\n';
      if (row.cells[column].text.empty()) continue;
      is_empty = false;
      if (column < kMostTableColumns) continue;
      fault_ = "a table has at most 1000 columns; write a list with one entry on each line";
      fault_line_ = row.line;
    }
    row.cells.resize(std::min(width, kMostTableColumns));
    if (!is_empty) {
      ++line_;
      return has_given_row_ = true;
    }
    row.follows_gap = true;
  }
  return false;
}

std::vector<TableRow> RowReader::read_some(size_t count) {
  std::vector<TableRow> rows;
  for (TableRow row; rows.size() < count && read(row);) rows.push_back(std::exchange(row, {}));
  return rows;
}

bool RowReader::is_remark(std::string_view line) const {
  // A header may name its first column `#`.
  if (!has_given_row_ && line.size() > 1 && line[0] == '#' && line[1] == separator_) return false;
  return line.starts_with('#') || line.starts_with("//") || line.starts_with("```") ||
         (line.starts_with(';') && separator_ != ';') ||
         (!has_given_row_ && line.size() == 5 && line.starts_with("sep="));
}

std::string_view RowReader::take_until(char stop, char other_stop) {
  size_t size = 0;
  while (size < rest_.size() && rest_[size] != stop && rest_[size] != other_stop) ++size;
  return std::exchange(rest_, rest_.substr(size)).substr(0, size);
}

void RowReader::read_cell(TableCell& cell) {
  while (rest_.starts_with(' ')) rest_.remove_prefix(1);
  cell.quoted = rest_.starts_with('"');
  if (!cell.quoted) {
    std::string_view text = take_until(separator_, '\n');
    // A list may have a remark after each entry.
    if (separator_ == '\n') text = text.substr(0, std::min(text.find(" #"), text.find("\t#")));
    cell.text = without_spaces(text);
    return;
  }
  const size_t first_line = line_;
  cell.text.clear();
  bool closed = false;
  while (rest_.starts_with('"')) {
    if (closed) cell.text += '"';
    rest_.remove_prefix(1);
    cell.text += take_until('"', '"');
    closed = !rest_.empty();
    rest_.remove_prefix(closed);
  }
  line_ += std::ranges::count(cell.text, '\n');
  cell.text = without_spaces(cell.text);
  if (closed && without_spaces(take_until(separator_, '\n')).empty()) return;
  fault_ = "a quoted cell must end with its closing quote; write a quote within it as \"\"";
  fault_line_ = first_line;
}

TableText::TableText(std::string its_path, std::string its_text)
    : path(std::move(its_path)), text(std::move(its_text)) {
  if (text.starts_with("PK\x03\x04")) fail(1, "this is a spreadsheet or an archive; save the table as CSV");
  separator = find_separator(*this);
}

void TableText::fail(size_t line, std::string_view cause) const {
  throw UsageError(fmt::format("{}:{}: {}", path, line, cause));
}

}  // namespace tq
