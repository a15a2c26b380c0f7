// Aligned columns. Rows are held back a page at a time to measure them; a later page may widen a column.
#include <utility>

#include "output/readable_text.h"
#include "output/writers.h"
#include "types/escape.h"

namespace tq {
namespace {

class TableWriter final : public ResultWriter {
 public:
  TableWriter(const Presentation& presentation, ByteWriter& out)
      : presentation_(presentation), out_(out), exact_(presentation.style) {
    for (const Field& field : presentation.schema) {
      const size_t width = presentation.style.header ? display_width(escaped(field.name)) : 0;
      columns_.push_back({.natural_width = width});
    }
  }

  void write(std::span<const Column> columns, Rows rows) override {
    for (const Row row : rows) {
      for (size_t i = 0; i < columns_.size(); ++i) {
        cells_.push_back(readable_cell(presentation_.schema[i], columns[i], row, exact_));
        held_bytes_ += sizeof(std::string) + cells_.back().size();
      }
      if (held_bytes_ >= kPageBytes) flush();
    }
  }

  void flush() override {
    if (!cells_.empty()) write_page();
  }
  void finish() override {
    write_page();
    if (!presentation_.note.empty() && presentation_.style.header) out_.append(presentation_.note + '\n');
  }

  std::string heading() const override {
    if (!presentation_.style.header) return {};
    std::vector<std::string> names;
    for (const Field& field : presentation_.schema) names.push_back(escaped(field.name));
    return colored(presentation_.style, "1", line_of(names)) + '\n';
  }

 private:
  static constexpr size_t kPageBytes = 256 << 10;
  static constexpr size_t kGap = 2;
  static constexpr size_t kNarrowestClipped = 24;

  struct TableColumn {
    size_t natural_width = 0;
    size_t width = 0;
    size_t decimals = 0;  // of a time: the fewest of 0, 3, 6 and 9 that lose nothing
  };

  void write_page() {
    for (size_t i = 0; i < columns_.size(); ++i) measure(i);
    presentation_.view.kind == View::Kind::PacketList ? fit_packet_list() : fit_to_terminal();
    if (!std::exchange(has_started_, true)) out_.append(heading());
    for (size_t at = 0; at < cells_.size(); at += columns_.size()) {
      out_.append(line_of(std::span(cells_).subspan(at, columns_.size())) + '\n');
    }
    cells_.clear();
    held_bytes_ = 0;
  }

  void measure(size_t index) {
    TableColumn& column = columns_[index];
    if (presentation_.schema[index].type->kind == Kind::Time) trim_times(index);
    for (size_t at = index; at < cells_.size(); at += columns_.size()) {
      column.natural_width = std::max(column.natural_width, display_width(cells_[at]));
    }
    column.width = column.natural_width;
  }

  void trim_times(size_t index) {
    size_t& decimals = columns_[index].decimals;
    for (size_t at = index; at < cells_.size(); at += columns_.size()) {
      if (cells_[at].empty()) continue;
      const std::string_view digits = std::string_view(cells_[at]).substr(cells_[at].find('.') + 1, 9);
      decimals = std::max(decimals, round_up(digits.find_last_not_of('0') + 1, 3));
    }
    const size_t kept = decimals ? decimals + 1 : 0;
    for (size_t at = index; at < cells_.size(); at += columns_.size()) {
      if (!cells_[at].empty()) cells_[at].erase(cells_[at].find('.') + kept, 10 - kept);
    }
  }

  // Only free text is clipped: half an address or number would mislead.
  bool can_clip(size_t index) const { return presentation_.schema[index].type->borrows(); }

  void fit_to_terminal() {
    if (presentation_.style.width == 0) return;
    size_t total = 0;
    for (TableColumn& column : columns_) total += column.width + kGap;
    while (total > presentation_.style.width + kGap) {
      TableColumn* widest = nullptr;
      for (size_t i = 0; i < columns_.size(); ++i) {
        if (can_clip(i) && columns_[i].width > (widest ? widest->width : kNarrowestClipped)) widest = &columns_[i];
      }
      if (!widest) return;
      const size_t cut = widest->width > presentation_.style.width ? widest->width - presentation_.style.width : 1;
      widest->width -= cut;
      total -= cut;
    }
  }

  // The summary is what people read, so the date makes way for it, and in a narrow terminal it gets a line of its own.
  void fit_packet_list() {
    constexpr size_t kDateWidth = 11;
    const size_t width = presentation_.style.width;
    if (width == 0) return;
    size_t used = 0;
    for (size_t i = 0; i + 1 < columns_.size(); ++i) used += columns_[i].width + kGap;
    if (!has_started_)
      omits_dates_ = presentation_.style.time == TimeStyle::Iso && used + 3 * kNarrowestClipped > width;
    if (omits_dates_ && columns_[1].width > kDateWidth) {
      for (size_t at = 1; at < cells_.size(); at += columns_.size()) cells_[at].erase(0, kDateWidth);
      columns_[1].width -= kDateWidth;
      used -= kDateWidth;
    }
    wraps_last_ |= used + 2 * kNarrowestClipped > width;
    columns_.back().width = width - std::min(width - 1, wraps_last_ ? columns_[0].width + kGap : used);
  }

  std::string line_of(std::span<const std::string> cells) const {
    std::string line;
    for (size_t i = 0; i < cells.size(); ++i) {
      const Field& field = presentation_.schema[i];
      const bool is_number =
          is_amount(field) || (field.type->kind == Kind::Time && presentation_.style.time != TimeStyle::Iso);
      if (wraps_last_ && i + 1 == cells.size()) {
        line.erase(line.find_last_not_of(' ') + 1);
        line = clipped(line, presentation_.style.width) + '\n' + std::string(columns_[0].width + kGap, ' ');
      }
      line += padded(clipped(cells[i], columns_[i].width), columns_[i].width, is_number);
      line.append(kGap, ' ');
    }
    line.erase(line.find_last_not_of(' ') + 1);
    return line;
  }

  const Presentation& presentation_;
  ByteWriter& out_;
  ExactText exact_;
  std::vector<TableColumn> columns_;
  std::vector<std::string> cells_;  // row by row
  size_t held_bytes_ = 0;
  bool has_started_ = false;
  bool omits_dates_ = false;
  bool wraps_last_ = false;
};

}  // namespace

std::unique_ptr<ResultWriter> make_table_writer(const Presentation& presentation, ByteWriter& out) {
  return std::make_unique<TableWriter>(presentation, out);
}

}  // namespace tq
