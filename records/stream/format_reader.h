// What the reader of each format of rows implements, and what it gives its cells to.
#pragma once

#include <memory>

#include "types/time_zone.h"
#include "types/type.h"

namespace tq {

// What a file says of a column.
struct ColumnHint {
  // Of text: what it may stand for.
  enum class Text : uint8_t { Anything, Number, Quoted, Address };

  Type type = nullptr;  // of it or its elements, if the file has types
  bool is_list = false;
  Text text = Text::Anything;
};

class CellSink {
 public:
  static constexpr int kUnwanted = -1;

  virtual ~CellSink() = default;
  // The number by which a column's cells are added.
  virtual int column(std::string_view name, const ColumnHint& hint) = 0;
  // Called by a reader whose files name their columns, once it has. Returns false if the file is of no use.
  virtual bool accept_columns() { return true; }
  // A column that gets no cell is null. Each cell of a list is an element, and an empty one is only started.
  virtual void add_text(int column, std::string_view text) = 0;
  virtual void add_cell(int column, Type type, const void* cell) = 0;
  virtual void start_list(int column) = 0;
  virtual void end_row() = 0;

  // Throws RunError.
  [[noreturn]] void fail(std::string_view cause) const;

  std::string file;
  uint64_t line = 0;  // or the row, of a file that has no lines
  bool counts_rows = false;
  char separator = ',';
  TimeZone zone;  // of times that have none
};

class FormatReader {
 public:
  explicit FormatReader(CellSink& sink) : sink_(sink) {}
  virtual ~FormatReader() = default;

  // As those of RowDecoder.
  virtual void add(Bytes bytes, bool is_paused) = 0;
  virtual bool read() = 0;
  virtual size_t memory() const = 0;

  bool is_foreign = false;
  std::string damage;

 protected:
  CellSink& sink_;
};

// Of a format whose rows are lines.
class LineReader {
 public:
  enum class More : uint8_t { Soon, Later, Never };

  LineReader(CellSink& sink, FormatReader& owner) : sink_(sink), owner_(owner) {}
  virtual ~LineReader() = default;
  // `text` is UTF-8, and ends with a line end unless the file does not. Returns how much of it is dealt with.
  virtual size_t read(std::string_view text, More more) = 0;

 protected:
  // For a fault in a row. It is damage in a last line that was not finished, as a log's may be.
  void refuse(std::string_view cause, bool is_unfinished);

  CellSink& sink_;
  FormatReader& owner_;
};

// In JSON lines, as in a table, such a line is passed over.
inline bool is_remark_line(std::string_view line) { return line.starts_with('#') || line.starts_with("//"); }

constexpr size_t kBytesToTellRows = 8;
bool starts_arrow(std::string_view start);
bool starts_json(std::string_view start);
std::unique_ptr<FormatReader> make_format_reader(std::string_view start, CellSink& sink);
std::unique_ptr<FormatReader> make_arrow_reader(CellSink& sink);
std::unique_ptr<LineReader> make_csv_reader(CellSink& sink, FormatReader& owner);
std::unique_ptr<LineReader> make_json_reader(CellSink& sink, FormatReader& owner);
std::unique_ptr<LineReader> make_zeek_reader(CellSink& sink, FormatReader& owner);

}  // namespace tq
