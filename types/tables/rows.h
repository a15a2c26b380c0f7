// Splits the text of a lookup table into rows of cells.
#pragma once

#include <string>
#include <vector>

namespace tq {

struct TableCell {
  std::string text;  // without its quotes and the spaces around it
  bool quoted = false;
};

struct TableRow {
  size_t line = 0;
  bool follows_gap = false;  // an empty row comes before it
  std::vector<TableCell> cells;
};

struct TableRows {
  std::string path;
  char separator = '\n';  // a line end, in a one-column list
  std::vector<TableRow> rows;

  // Throws UsageError.
  [[noreturn]] void fail(size_t line, const std::string& cause) const;
};

// Finds the separator, and leaves out comments and empty rows. Throws UsageError.
TableRows split_table(const std::string& path, std::string_view text);

}  // namespace tq
