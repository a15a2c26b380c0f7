// CSV, TSV and JSON lines. Values of a fixed size are printed straight into the output's buffer.
#include "output/exact_text.h"
#include "output/writers.h"
#include "types/escape.h"

namespace tq {
namespace {

class TextWriter final : public ResultWriter {
 public:
  TextWriter(const Presentation& presentation, ByteWriter& out)
      : presentation_(presentation),
        out_(out),
        exact_(presentation.style),
        is_json_(presentation.style.format == Format::Json),
        separator_(presentation.style.format == Format::Tsv ? '\t' : ','),
        row_room_((presentation.schema.size() + 1) * (kLongestPrint + 4)) {
    for (const Field& field : presentation.schema) {
      if (is_json_) add_json_key(field.name);
    }
  }

  std::unique_ptr<ResultWriter> row_writer(ByteWriter& out) const override {
    return std::make_unique<TextWriter>(presentation_, out);
  }

  void write(std::span<const Column> columns, Rows rows) override {
    columns = columns.first(presentation_.schema.size());
    if (is_json_) {
      for (const Row row : rows) write_json_row(columns, row);
    } else {
      for (const Row row : rows) write_delimited_row(columns, row);
    }
  }

  std::string heading() const override {
    if (is_json_ || !presentation_.style.header) return {};
    std::string line;
    for (const Field& field : presentation_.schema) {
      std::string name = escaped(field.name);
      quote_if_needed(name);
      line += (line.empty() ? "" : std::string(1, separator_)) + name;
    }
    return line + '\n';
  }

 private:
  void add_json_key(const std::string& name) {
    std::string key = json_keys_.empty() ? "{" : ",";
    const bool names_result = presentation_.style.names_results;
    if (json_keys_.empty() && names_result) {
      key += "\"result\":";
      append_json_string(presentation_.name, key);
      key += ',';
    }
    append_json_string(names_result && name == "result" ? "result_2" : name, key);
    row_room_ += key.size() + 1;
    json_keys_.push_back(key + ':');
  }

  // Returns null for a kind that has no bound on its length.
  [[gnu::always_inline]] char* print_fixed(char* out, const Column& column, Row row) {
    switch (column.type->kind) {
      case Kind::Int: return print_int(out, column.as<int64_t>()[row]);
      case Kind::UInt: return print_uint(out, column.as<uint64_t>()[row]);
      case Kind::Float: return print_float(out, column.as<double>()[row]);
      case Kind::Time: return exact_.print_time(out, column.as<int64_t>()[row]);
      case Kind::Duration: return print_seconds(out, column.as<int64_t>()[row]);
      case Kind::Addr: return print_addr(out, column.as<Addr>()[row]);
      case Kind::Mac: return print_mac(out, column.as<int64_t>()[row]);
      case Kind::Flow: return print_flow(out, column.as<Flow>()[row]);
      default: return nullptr;
    }
  }

  // Appends `text_` after the row so far, and returns room for the rest of the row.
  char* append_text_at(const char* out) {
    out_.advance_to(out);
    out_.append(text_);
    return out_.room(row_room_);
  }

  static bool is_blank(const Column& column, Row row) {
    return column.nulls[row] || (column.type->storage == Storage::Bytes && column.as<Bytes>()[row].empty());
  }

  void write_delimited_row(std::span<const Column> columns, Row row) {
    char* out = out_.room(row_room_);
    for (const Column& column : columns) {
      if (!column.nulls[row]) {
        char* end = print_fixed(out, column, row);
        out = end ? end : print_delimited_text(out, column, row);
      }
      *out++ = separator_;
    }
    // Readers of CSV skip a blank line.
    if (columns.size() == 1 && separator_ == ',' && is_blank(columns[0], row)) {
      out = std::copy_n("\"\",", 3, out - 1);
    }
    if (columns.empty()) ++out;
    out[-1] = '\n';
    out_.advance_to(out);
  }

  char* print_delimited_text(const char* out, const Column& column, Row row) {
    text_.clear();
    exact_.append(column.type, column.cell(row), text_);
    const bool is_formula = !text_.empty() && std::string_view("=+-@").find(text_[0]) != std::string_view::npos;
    if (is_formula && column.type->kind == Kind::String && !presentation_.style.raw_strings) text_.insert(0, 1, '\'');
    quote_if_needed(text_);
    return append_text_at(out);
  }

  // Tabs and line ends are escaped already, so TSV needs no quotes. But a spreadsheet would take a leading one to open
  // a cell, which could then hold a formula, or the rows that follow.
  void quote_if_needed(std::string& text) const {
    if (separator_ == '\t' && text.starts_with('"') && !presentation_.style.raw_strings) text.insert(0, 1, '\'');
    if (separator_ != ',' || std::ranges::none_of(text, [](char c) { return c == ',' || c == '"'; })) return;
    std::string quoted = "\"";
    for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
    text = quoted + '"';
  }

  void write_json_row(std::span<const Column> columns, Row row) {
    char* out = out_.room(row_room_);
    if (columns.empty()) *out++ = '{';
    for (size_t i = 0; i < columns.size(); ++i) {
      out = std::ranges::copy(json_keys_[i], out).out;
      out = columns[i].nulls[row] ? std::copy_n("null", 4, out) : print_json(out, columns[i], row);
    }
    out_.advance_to(std::copy_n("}\n", 2, out));
  }

  char* print_json(char* out, const Column& column, Row row) {
    const Kind kind = column.type->kind;
    if (column.type->is_integer() || kind == Kind::Duration) return print_fixed(out, column, row);
    if (kind == Kind::Addr || (kind == Kind::Time && presentation_.style.time == TimeStyle::Iso)) {
      *out = '"';
      out = print_fixed(out + 1, column, row);
      *out = '"';
      return out + 1;
    }
    text_.clear();
    exact_.append_json(column.type, column.cell(row), text_);
    return append_text_at(out);
  }

  const Presentation& presentation_;
  ByteWriter& out_;
  ExactText exact_;
  bool is_json_;
  char separator_;
  size_t row_room_;
  std::vector<std::string> json_keys_;  // each with the punctuation around it
  std::string text_;
};

}  // namespace

std::unique_ptr<ResultWriter> make_text_writer(const Presentation& presentation, ByteWriter& out) {
  auto writer = std::make_unique<TextWriter>(presentation, out);
  out.append(writer->heading());
  return writer;
}

}  // namespace tq
