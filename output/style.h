// How rows are shown.
#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "types/result_writer.h"
#include "types/time_zone.h"

namespace tq {

enum class Format : uint8_t { Table, Csv, Tsv, Json, Zeek, Arrow, Feather, Chart, Html };
enum class TimeStyle : uint8_t { Iso, Epoch, Relative };
enum class DataStyle : uint8_t { Text, Hex, Raw };

struct Style {
  Format format = Format::Csv;
  bool header = true;
  bool raw_strings = false;  // no guard against spreadsheet formulas
  bool color = false;
  bool names_results = false;  // several results share the output
  size_t width = 0;            // of the terminal; 0 if there is none
  bool is_live = false;
  TimeStyle time = TimeStyle::Iso;
  TimeZone zone;
  std::function<int64_t()> first_time;  // from which relative times count
  std::string title;                    // of an HTML page
  std::function<std::string()> closing_report;
  DataStyle data = DataStyle::Text;  // of conversations
  std::function<void(const std::string&)> warn;
};

// By the name that --format takes.
std::optional<Format> format_named(std::string_view name);
// By a path's extension, under any `.zst`.
std::optional<Format> format_of_path(std::string_view path);
// Without the dot.
std::string_view extension_of(Format format);

// A result's name and columns, and its style. Writers keep a reference to it.
struct Presentation {
  std::string name;
  Schema schema;
  Style style;
  View view;
  std::string note;  // a sentence for people on how its rows are shown
  // False where it shares an HTML page with a result before it, or after it.
  bool starts_page = true;
  bool ends_page = true;
  size_t memory = 2 << 20;  // for the rows that Arrow, a chart or a page holds back
};

std::unique_ptr<ResultWriter> make_row_writer(const Presentation& presentation, ByteWriter& out);
// The most that such a writer holds, besides the bytes that it has written.
size_t memory_of_writer(const Presentation& presentation);

}  // namespace tq
