// Finds a table's columns, and its header among any lines of title.
#pragma once

#include "records/cell_parser.h"

namespace tq {

struct TableHeader {
  size_t width = 0;             // the cells in most rows
  std::vector<size_t> columns;  // those that are not empty; none if there are no rows
  std::vector<std::string> names;
  size_t rows_before_body = 0;
};

// Throws UsageError.
TableHeader find_table_header(const TableText& table, const CellParser& parser);

// Throws UsageError if a row of the body lacks a column, or has a cell beyond them.
void check_row_width(const TableText& table, const TableHeader& header, const TableRow& row);

}  // namespace tq
