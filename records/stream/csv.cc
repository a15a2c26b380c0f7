// CSV and TSV. The separator and the header are found as a lookup table's are, and its reader takes any row that is
// not plain.
#include <fmt/core.h>

#include "base/error.h"
#include "records/header.h"
#include "records/stream/format_reader.h"

namespace tq {
namespace {

class CsvReader final : public LineReader {
 public:
  using LineReader::LineReader;

  size_t read(std::string_view text, More more) override {
    size_t at = 0;
    if (!table_) {
      if (more == More::Soon && std::ranges::count(text, '\n') <= static_cast<ptrdiff_t>(kSampledRows)) return 0;
      at = read_header(text);
    }
    while (table_ && at < text.size() && !owner_.is_foreign && owner_.damage.empty()) {
      const size_t end = std::min(text.find('\n', at), text.size());
      const size_t size = read_plain(text.substr(at, end - at)) ? end + 1 - at : read_any(text.substr(at), more);
      if (size == 0) break;
      at += size;
    }
    return owner_.is_foreign ? text.size() : std::min(at, text.size());
  }

 private:
  size_t read_header(std::string_view text) {
    try {
      TableText table(sink_.file, std::string(text));
      // The text may end inside a row.
      RowReader reader = table.rows();
      size_t whole = 0;
      TableRow row;
      for (size_t i = 0; i < kSampledRows && reader.read(row) && reader.fault().empty(); ++i)
        whole = text.size() - reader.rest().size();
      if (whole > 0) table.text.resize(whole);
      const TimeZone zone;
      header_ = find_table_header(table, CellParser(table.separator, zone));
      table_.emplace(std::move(table));
    } catch (const UsageError& error) {
      throw RunError(error.what());
    }
    sink_.separator = table_->separator;
    for (size_t i = 0; i < header_.columns.size(); ++i) {
      const int column = sink_.column(header_.names[i], {});
      if (column != CellSink::kUnwanted) wanted_.emplace_back(header_.columns[i], column);
    }
    owner_.is_foreign = header_.columns.empty() || !sink_.accept_columns();
    ends_.resize(header_.width + 2);
    RowReader reader = table_->rows();
    reader.read_some(header_.rows_before_body);
    sink_.line = reader.line() - 1;
    return table_->text.size() - reader.rest().size();
  }

  // A row of the right width that has no quotes, and is no remark, repeated header or empty row.
  bool read_plain(std::string_view line) {
    const char separator = table_->separator;
    const size_t width = header_.width;
    if (line.size() < width || separator == '\n' || line.find('"') != line.npos) return false;
    uint32_t* ends = ends_.data() + 1;
    size_t count = 0;
    for (size_t i = 0; i < line.size() && count < width; ++i) {
      ends[count] = i;
      count += line[i] == separator;
    }
    if (count + 1 != width) return false;
    ends[count] = line.size();
    ends[-1] = -1;
    const auto cell = [&](size_t index) { return line.substr(ends_[index] + 1, ends[index] - ends_[index] - 1); };
    const char first = line[0];
    if (first == ' ' || cell(header_.columns[0]) == header_.names[0]) return false;
    ++sink_.line;
    for (const auto& [index, column] : wanted_) add(column, without_spaces(cell(index)));
    sink_.end_row();
    return true;
  }

  // Returns the size of the row, or 0 if it goes on beyond the text.
  size_t read_any(std::string_view text, More more) {
    const std::string_view line = text.substr(0, text.find('\n'));
    const bool is_null = line == "\"\"" && header_.width == 1;
    // A row of data may start as a remark does.
    const auto separators = static_cast<size_t>(std::ranges::count(line, table_->separator));
    const bool is_wide = header_.width > 1 && separators + 1 >= header_.width;
    const bool has_quotes =
        line.find('"') != line.npos && line.find_first_not_of(std::string{'"', ' ', table_->separator}) != line.npos;
    const std::string_view own =
        has_quotes && (is_wide || !line.starts_with('#')) ? text : text.substr(0, line.size() + 1);
    RowReader reader(own, table_->separator, is_wide);
    const bool has_row = reader.read(row_);
    const size_t size = own.size() - reader.rest().size();
    if (!reader.fault().empty() && size == text.size() && more != More::Never) return 0;
    const uint64_t last_line = sink_.line++ + std::max<size_t>(reader.line() - 1, 1);
    const bool is_unfinished = size == text.size() && !text.ends_with('\n');
    if (!reader.fault().empty()) {
      refuse(reader.fault(), is_unfinished);
    } else if (has_row && !has_width()) {
      refuse(fmt::format("this row has {} cells, and the file {} columns{}", row_.cells.size(), header_.width,
                         row_.cells.size() > header_.width ? "; quote a cell that holds the separator" : ""),
             is_unfinished && row_.cells.size() < header_.width);
    } else if (is_null || (has_row && !repeats_header())) {
      for (const auto& [index, column] : wanted_) add(column, row_.text_at(index));
      sink_.end_row();
    }
    sink_.line = last_line;
    return size;
  }

  bool has_width() const {
    const auto is_empty = [](const TableCell& cell) { return cell.text.empty(); };
    return row_.cells.size() > header_.columns.back() &&
           std::ranges::all_of(std::span(row_.cells).subspan(std::min(header_.width, row_.cells.size())), is_empty);
  }

  // As it is in files that were joined with cat.
  bool repeats_header() const {
    for (size_t i = 0; i < header_.columns.size(); ++i) {
      if (row_.text_at(header_.columns[i]) != header_.names[i]) return false;
    }
    return header_.columns.size() > 1;
  }

  // It takes off the guard that tq puts before a formula.
  void add(int column, std::string_view text) {
    if (text.size() > 1 && text[0] == '\'' && std::string_view("=+-@\"").find(text[1]) != text.npos)
      text.remove_prefix(1);
    if (!text.empty()) sink_.add_text(column, text);
  }

  std::optional<TableText> table_;
  TableHeader header_;
  std::vector<std::pair<size_t, int>> wanted_;  // a cell's index, and the sink's column
  std::vector<uint32_t> ends_;                  // of each cell, after one for the start of the line
  TableRow row_;
};

}  // namespace

std::unique_ptr<LineReader> make_csv_reader(CellSink& sink, FormatReader& owner) {
  return std::make_unique<CsvReader>(sink, owner);
}

}  // namespace tq
