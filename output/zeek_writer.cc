// Zeek's tab-separated logs. The times in `#open` and `#close` are the capture's, so the same input gives the same
// bytes.
#include <fmt/core.h>

#include "base/wall_clock.h"
#include "output/writers.h"
#include "types/escape.h"
#include "types/print.h"
#include "types/text.h"

namespace tq {
namespace {

std::string zeek_type_of(Type type, std::string_view name) {
  switch (type->kind) {
    case Kind::Bool: return "bool";
    case Kind::Int: return name.ends_with("_p") || name.ends_with("port") ? "port" : "int";
    case Kind::UInt: return "count";
    case Kind::Float: return "double";
    case Kind::Time: return "time";
    case Kind::Duration: return "interval";
    case Kind::Addr: return "addr";
    case Kind::Net: return "subnet";
    case Kind::Enum: return "enum";
    case Kind::List: return "vector[" + zeek_type_of(type->element, name) + "]";
    default: return "string";
  }
}

// Text must not pass for a separator, a comment, or the marks of unset and empty.
void append_zeek_text(std::string_view text, bool is_in_list, std::string& out) {
  if (text.empty()) return void(out += "(empty)");
  const auto is_special = [&](uint8_t c) { return c < ' ' || c == '\\' || c == 0x7f || (c == ',' && is_in_list); };
  bool escapes_first = text == "-" || text == "(empty)" || (out.empty() && text[0] == '#');
  while (!text.empty()) {
    const size_t plain =
        std::exchange(escapes_first, false) ? 0 : std::find_if(text.begin(), text.end(), is_special) - text.begin();
    append_escaped(text.substr(0, plain), out);
    if (plain < text.size())
      out += text[plain] == '\\' ? "\\\\" : fmt::format("\\x{:02x}", static_cast<uint8_t>(text[plain]));
    text.remove_prefix(std::min(text.size(), plain + 1));
  }
}

void append_zeek_cell(Type type, const void* cell, bool is_in_list, std::string& out) {
  char text[kLongestPrint];
  switch (type->kind) {
    case Kind::Bool: out += load<bool>(cell) ? 'T' : 'F'; break;
    case Kind::Int: out.append(text, print_int(text, load<int64_t>(cell))); break;
    case Kind::UInt: out.append(text, print_uint(text, load<uint64_t>(cell))); break;
    case Kind::Addr: out.append(text, print_addr(text, load<Addr>(cell))); break;
    case Kind::Time:
    case Kind::Duration: out.append(text, print_seconds(text, load<int64_t>(cell)) - 3); break;
    case Kind::String: append_zeek_text(load<Bytes>(cell).text(), is_in_list, out); break;
    case Kind::List: {
      const auto list = load<List>(cell);
      const size_t width = type->element->width;
      if (list.size == 0) out += "(empty)";
      for (size_t i = 0; i < list.size; ++i) {
        if (i > 0) out += ',';
        list.is_null(i, width)
            ? void(out += '-')
            : append_zeek_cell(type->element, static_cast<const uint8_t*>(list.data) + i * width, true, out);
      }
      break;
    }
    default: {
      std::string printed;
      append_text(type, cell, printed);
      append_zeek_text(printed, is_in_list, out);
    }
  }
}

class ZeekWriter final : public ResultWriter {
 public:
  ZeekWriter(const Presentation& presentation, ByteWriter& out) : presentation_(presentation), out_(out) {
    if (presentation.style.is_live) start();
  }

  void write(std::span<const Column> columns, Rows rows) override {
    start();
    for (const Row row : rows) {
      line_.clear();
      for (const Column& column : columns.first(presentation_.schema.size())) {
        if (!line_.empty()) line_ += '\t';
        column.nulls[row] ? void(line_ += '-') : append_zeek_cell(column.type, column.cell(row), false, line_);
      }
      out_.append(line_ += '\n');
      if (!columns.empty() && columns[0].type->kind == Kind::Time && !columns[0].nulls[row])
        latest_ = std::max(latest_, columns[0].as<int64_t>()[row]);
    }
  }

  void finish() override {
    start();
    if (presentation_.style.header) out_.append("#close\t" + stamp(latest_) + '\n');
  }
  std::string heading() const override { return heading_; }

 private:
  // A live run goes by the wall clock.
  std::string stamp(int64_t time) const {
    char printed[kLongestPrint];
    TimePrinter(presentation_.style.zone).print(printed, presentation_.style.is_live ? wall_clock_now() : time);
    std::string text(printed, sizeof "2000-01-01T00:00:00" - 1);
    text[10] = text[13] = text[16] = '-';
    return text;
  }

  // The time of a file's first packet is not known until it has been read.
  void start() {
    if (!heading_.empty() || !presentation_.style.header) return;
    std::string path;
    append_zeek_text(presentation_.name, false, path);
    std::string names = "#fields";
    std::string types = "#types";
    for (const Field& field : presentation_.schema) {
      append_zeek_text(field.name, false, names += '\t');
      types += '\t' + zeek_type_of(field.type, field.name);
    }
    latest_ = presentation_.style.is_live ? 0 : presentation_.style.first_time();
    heading_ = fmt::format(
        "#separator \\x09\n#set_separator\t,\n#empty_field\t(empty)\n#unset_field\t-\n#path\t{}\n#open\t{}\n{}\n{}\n",
        path, stamp(latest_), names, types);
    out_.append(heading_);
  }

  const Presentation& presentation_;
  ByteWriter& out_;
  std::string heading_;
  std::string line_;
  int64_t latest_ = 0;
};

}  // namespace

std::unique_ptr<ResultWriter> make_zeek_writer(const Presentation& presentation, ByteWriter& out) {
  return std::make_unique<ZeekWriter>(presentation, out);
}

}  // namespace tq
