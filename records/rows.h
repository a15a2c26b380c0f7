// Splits the text of a lookup table into rows of cells. Rows are read again for each pass, and never all kept.
#pragma once

#include <string>
#include <vector>

namespace tq {

constexpr size_t kMostTableColumns = 1000;

std::string_view without_spaces(std::string_view text);

struct TableCell {
  std::string text;  // without its quotes and the spaces around it
  bool quoted = false;
};

struct TableRow {
  size_t line = 0;
  bool follows_gap = false;  // an empty row comes before it
  std::vector<TableCell> cells;

  // Empty beyond the row's end.
  const std::string& text_at(size_t column) const;
};

// RFC 4180, with any separator. A quote inside a cell that does not start with one is an ordinary character. Comments
// and empty rows are left out. A copy goes on from the same place.
class RowReader {
 public:
  RowReader(std::string_view text, char separator, bool has_no_remarks = false)
      : rest_(text), separator_(separator), has_no_remarks_(has_no_remarks) {}

  // Returns false at the end, or at a fault.
  bool read(TableRow& row);
  std::vector<TableRow> read_some(size_t count);

  std::string_view rest() const { return rest_; }
  size_t line() const { return line_; }
  // Why it stopped before the end, if it did.
  std::string_view fault() const { return fault_; }
  size_t fault_line() const { return fault_line_; }

 private:
  bool is_remark(std::string_view line) const;
  std::string_view take_until(char stop, char other_stop);
  void read_cell(TableCell& cell);

  std::string_view rest_;
  char separator_;
  bool has_no_remarks_;
  size_t line_ = 1;
  bool has_given_row_ = false;
  std::string_view fault_;
  size_t fault_line_ = 0;
};

struct TableText {
  // Finds the separator. Throws UsageError.
  TableText(std::string its_path, std::string its_text);

  RowReader rows() const { return {text, separator}; }
  // Throws UsageError.
  [[noreturn]] void fail(size_t line, std::string_view cause) const;

  std::string path;
  std::string text;
  char separator = '\n';  // a line end, in a one-column list
};

}  // namespace tq
