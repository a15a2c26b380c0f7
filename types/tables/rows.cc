#include "types/tables/rows.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/error.h"

namespace tq {
namespace {

// ASCII's, the no-break ones, the zero-width one and the ideographic one.
constexpr std::string_view kTableSpaces[] = {" ", "\t", {"\0", 1}, "\u00a0", "\u202f", "\u200b", "\u3000"};

std::string_view without_spaces(std::string_view text) {
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : kTableSpaces) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

// RFC 4180, with any separator. A quote inside a cell that does not start with one is an ordinary character.
class RowReader {
 public:
  RowReader(std::string_view text, char separator) : rest_(text), separator_(separator) {}

  // The line on which a quoted cell was left open, or went on after its closing quote; 0 if there is none.
  size_t bad_quote_line() const { return bad_quote_line_; }

  std::vector<TableRow> read(size_t limit) {
    std::vector<TableRow> rows;
    bool gap = false;
    for (; !rest_.empty() && rows.size() < limit && !bad_quote_line_; ++line_) {
      const std::string_view start = without_spaces(rest_.substr(0, rest_.find('\n')));
      if (is_remark(start, rows.empty())) {
        take_until("\n");
        rest_.remove_prefix(!rest_.empty());
        continue;
      }
      TableRow row{line_, gap};
      for (bool more = true; more; rest_.remove_prefix(!rest_.empty())) {
        row.cells.push_back(read_cell());
        more = !rest_.empty() && rest_[0] != '\n';
      }
      gap = std::ranges::all_of(row.cells, [](const TableCell& cell) { return cell.text.empty(); });
      if (!gap) rows.push_back(std::move(row));
    }
    return rows;
  }

 private:
  bool is_remark(std::string_view line, bool is_first) const {
    // A header may name its first column `#`.
    if (is_first && line.size() > 1 && line[0] == '#' && line[1] == separator_) return false;
    return line.starts_with('#') || line.starts_with("//") || line.starts_with("```") ||
           (line.starts_with(';') && separator_ != ';') || (is_first && line.size() == 5 && line.starts_with("sep="));
  }
  std::string_view take_until(std::string_view stops) {
    const std::string_view taken = rest_.substr(0, rest_.find_first_of(stops));
    rest_.remove_prefix(taken.size());
    return taken;
  }
  TableCell read_cell() {
    const char stops[] = {separator_, '\n'};
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    if (!rest_.starts_with('"')) {
      std::string_view text = take_until({stops, 2});
      // A list may have a remark after each entry.
      if (separator_ == '\n') text = text.substr(0, std::min(text.find(" #"), text.find("\t#")));
      return {std::string(without_spaces(text))};
    }
    const size_t first_line = line_;
    std::string text;
    bool closed = false;
    while (rest_.starts_with('"')) {
      if (closed) text += '"';
      rest_.remove_prefix(1);
      text += take_until("\"");
      closed = !rest_.empty();
      rest_.remove_prefix(closed);
    }
    line_ += std::ranges::count(text, '\n');
    if (!closed || !without_spaces(take_until({stops, 2})).empty()) bad_quote_line_ = first_line;
    return {std::string(without_spaces(text)), true};
  }

  std::string_view rest_;
  char separator_;
  size_t line_ = 1;
  size_t bad_quote_line_ = 0;
};

// How many of the first rows a separator splits into the commonest number of cells; 0 unless that is above one.
size_t rows_in_agreement(std::string_view text, char separator) {
  std::map<size_t, size_t> rows_of_width;
  RowReader reader(text, separator);
  for (const TableRow& row : reader.read(200)) ++rows_of_width[row.cells.size()];
  const size_t unsplit = std::exchange(rows_of_width[1], 0);
  size_t best = 0;
  size_t split = 0;
  for (const auto& [width, count] : rows_of_width) {
    best = std::max(best, count);
    split += count;
  }
  return split >= unsplit ? best : 0;
}

char find_separator(const TableRows& table, std::string_view text) {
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

void TableRows::fail(size_t line, const std::string& cause) const {
  throw UsageError(fmt::format("{}:{}: {}", path, line, cause));
}

TableRows split_table(const std::string& path, std::string_view text) {
  TableRows table{path};
  if (text.starts_with("PK\x03\x04")) table.fail(1, "this is a spreadsheet or an archive; save the table as CSV");
  table.separator = find_separator(table, text);
  RowReader reader(text, table.separator);
  table.rows = reader.read(SIZE_MAX);
  if (reader.bad_quote_line()) {
    table.fail(reader.bad_quote_line(),
               "a quoted cell must end with its closing quote; write a quote within it as \"\"");
  }
  return table;
}

}  // namespace tq
