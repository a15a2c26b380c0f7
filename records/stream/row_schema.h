// The columns of an input of rows, and the record in which each row travels.
//
// A record has a place for each column that is read: a byte that is 1 if there is a value, then the cell. That of text
// or a list is the offset and the size of its bytes, further on. A list's are, for each element, its cell or else its
// size and its text.
#pragma once

#include <map>

#include "records/dates.h"
#include "types/function.h"
#include "types/row_input.h"

namespace tq {

struct RowColumn {
  static constexpr size_t kUnread = SIZE_MAX;

  std::string name;
  Type type = nullptr;
  std::optional<DateOrder> date_order;
  std::string date_ambiguity;  // why it is text, and not times
  std::string why_text;        // or not numbers
  bool is_declared = false;
  size_t place = kUnread;
};

// What the user says of an input, as --column and --time-column do.
struct RowDeclarations {
  std::vector<std::pair<std::string, std::string>> types;  // by column
  std::string time_column;
  std::string source;  // its name, if it is one
};

struct RowSchema {
  // Gives the column a place in the records. All that are read must have one before any is made.
  void use(size_t column);
  // How to declare a column's type.
  std::string declaration(const std::string& column, std::string_view type) const;

  std::vector<RowColumn> columns;
  std::optional<size_t> time_column;
  size_t fixed_size = 0;
  TimeZone zone;
  std::string source;
};

struct RowSample {
  std::string file;
  std::string start;
  bool is_whole = false;
};

// Whether a file that starts with these few bytes could hold rows. A capture never could.
bool may_hold_rows(std::string_view start);
// Whether they are enough to find its columns, if no more are at hand; and the most that are of use.
bool is_enough_sample(std::string_view start);
size_t useful_sample_size(std::string_view start);

// Finds the columns of all the samples that `next` gives. Nothing if none holds rows. Throws UsageError.
std::optional<RowSchema> find_row_schema(const std::function<std::optional<RowSample>()>& next,
                                         const RowDeclarations& declared, const TimeZone& zone);
std::unique_ptr<RowDecoder> make_row_decoder(const RowSchema& schema, const std::string& file, Report& report);
// Reads a column from the records of the input of that number. It is null in any other.
Kernel row_cell_kernel(const std::shared_ptr<const RowSchema>& schema, size_t column, uint32_t input);

}  // namespace tq
