// Gives each column of a table the first type that holds all its cells. Each pass over the rows tries one type for
// every column that has none yet.
#include "records/lookup_table.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <utility>

#include "base/error.h"
#include "base/text_file.h"
#include "records/dates.h"
#include "records/header.h"
#include "types/escape.h"

namespace tq {
namespace {

constexpr size_t kLargestTableFile = 256 << 20;
// A file's bytes, and the text that they are converted to, for each byte of it.
constexpr size_t kMemoryToDecode = 3;
// The slots of a hash set, for each entry.
constexpr size_t kMemoryToIndex = 32;

void check_table_memory(const std::string& path, size_t needed, size_t memory) {
  if (needed <= memory) return;
  throw UsageError(
      fmt::format("{}: the table needs at least {} MiB, and --memory leaves {} MiB for it\n"
                  "hint: raise --memory, or leave out rows or columns",
                  path, (needed >> 20) + 1, memory >> 20));
}

struct ColumnDraft {
  size_t index = 0;  // in a row
  LookupTable::Column column;
  Type usual = nullptr;
  DateOrderFinder dates;
  std::optional<DateOrder> date_order;
  size_t kinds_tried = 0;
  bool is_filling = false;
  size_t text_size = 0;
  bool is_all_quoted = true;
  // The furthest cell at which a type has failed.
  size_t misfit_line = 0;
  TableCell misfit;
};

class TableLoader {
 public:
  TableLoader(const TableText& table, const TimeZone& zone, size_t memory)
      : table_(table), parser_(table.separator, zone), header_(find_table_header(table, parser_)), memory_(memory) {}

  LookupTable load() {
    LookupTable result{.path = table_.path};
    if (header_.columns.empty()) {
      result.columns.push_back({"value", type_of(Kind::Null)});
      return result;
    }
    survey();
    while (row_count_ > 0 && start_next_types()) fill();
    for (ColumnDraft& draft : drafts_) result.columns.push_back(std::move(draft.column));
    return result;
  }

  LookupTable load_like(const LookupTable& like) {
    LookupTable result{.path = table_.path};
    if (!header_.columns.empty()) survey();
    std::vector<ColumnDraft> found = std::exchange(drafts_, {});
    for (const LookupTable::Column& column : like.columns)
      drafts_.push_back(draft_like(column, found, like.columns.size() == 1));
    check_table_memory(table_.path, table_.text.size() + memory_of_columns(), memory_);
    for (ColumnDraft& draft : drafts_)
      draft.column.cells = TableCells(draft.column.type, row_count_, text_size_of(draft));
    if (row_count_ > 0) fill();
    for (ColumnDraft& draft : drafts_) {
      if (!draft.is_filling) {
        table_.fail(draft.misfit_line, fmt::format("`{}` is no {}, as column `{}` was when the run began",
                                                   escaped(draft.misfit.text.substr(0, 60)), draft.column.type->name,
                                                   escaped(draft.column.name)));
      }
      result.columns.push_back(std::move(draft.column));
    }
    return result;
  }

 private:
  void survey() {
    body_.read_some(header_.rows_before_body);
    const std::vector<TableRow> sample = RowReader(body_).read_some(kSampledRows);
    for (size_t i = 0; i < header_.columns.size(); ++i) {
      const size_t index = header_.columns[i];
      drafts_.push_back({index, {header_.names[i], type_of(Kind::Null)}, parser_.usual_type(sample, index)});
    }
    RowReader reader = body_;
    for (TableRow row; reader.read(row); ++row_count_) {
      check_row_width(table_, header_, row);
      for (ColumnDraft& draft : drafts_) {
        draft.text_size += row.cells[draft.index].text.size();
        draft.is_all_quoted &= row.cells[draft.index].quoted;
        const std::string& text = row.cells[draft.index].text;
        const bool may_be_dates = !draft.usual || draft.usual->kind == Kind::Time;
        if (may_be_dates && !is_missing_cell(text)) draft.dates.add(text, parser_.zone());
      }
    }
    for (ColumnDraft& draft : drafts_) {
      draft.date_order = draft.dates.order();
      draft.column.date_ambiguity = draft.dates.ambiguity();
    }
  }

  ColumnDraft draft_like(const LookupTable::Column& column, std::vector<ColumnDraft>& found, bool is_alone) const {
    const auto same = std::ranges::find_if(found, [&](const ColumnDraft& draft) {
      return (is_alone && found.size() == 1) || draft.column.name == column.name;
    });
    if (row_count_ > 0 && same == found.end())
      throw UsageError(fmt::format("{}: it has no column `{}` any more", table_.path, escaped(column.name)));
    if (row_count_ > 0 && column.type->kind == Kind::Null)
      throw UsageError(table_.path + ": it was empty when the run began, so the query knows no types for its columns");
    ColumnDraft draft = same == found.end() ? ColumnDraft() : std::move(*same);
    draft.column = {column.name, column.type};
    draft.is_filling = true;
    if (column.type->kind != Kind::Time) draft.date_order.reset();
    return draft;
  }

  static size_t text_size_of(const ColumnDraft& draft) {
    return draft.column.type->kind == Kind::String ? draft.text_size : 0;
  }
  size_t memory_of_columns() const {
    size_t size = 0;
    for (const ColumnDraft& draft : drafts_) {
      size += row_count_ * draft.column.type->width + row_count_ / 8 + text_size_of(draft);
    }
    return size;
  }

  // Returns false once every column is full.
  bool start_next_types() {
    for (ColumnDraft& draft : drafts_) {
      draft.is_filling = draft.column.cells.size() < row_count_;
      if (!draft.is_filling) continue;
      if (draft.date_order) {
        draft.column.type = type_of(Kind::Time);
        continue;
      }
      const bool is_text = !draft.usual || draft.kinds_tried == std::size(kCellKinds);
      if (is_text && draft.usual && !is_marked_as_text(draft)) fail_misfit(draft);
      draft.column.type = type_of(is_text ? Kind::String : kCellKinds[draft.kinds_tried++]);
    }
    check_table_memory(table_.path, table_.text.size() + memory_of_columns(), memory_);
    for (ColumnDraft& draft : drafts_) {
      if (draft.is_filling) draft.column.cells = TableCells(draft.column.type, row_count_, text_size_of(draft));
    }
    return std::ranges::any_of(drafts_, &ColumnDraft::is_filling);
  }

  void fill() {
    RowReader reader = body_;
    for (TableRow row; std::ranges::any_of(drafts_, &ColumnDraft::is_filling) && reader.read(row);) {
      for (ColumnDraft& draft : drafts_) {
        if (!draft.is_filling || add(row.cells[draft.index].text, draft)) continue;
        draft.is_filling = false;
        draft.column.cells = {};
        if (row.line <= draft.misfit_line) continue;
        draft.misfit_line = row.line;
        draft.misfit = row.cells[draft.index];
      }
    }
  }

  // Returns false if the text is not of the column's type.
  bool add(const std::string& text, ColumnDraft& draft) const {
    LookupTable::Column& column = draft.column;
    const bool is_text = column.type->kind == Kind::String;
    if (is_text ? text.empty() : is_missing_cell(text)) {
      column.cells.add_null();
    } else if (is_text) {
      const Bytes cell = Bytes::of(text);
      column.cells.add(&cell);
    } else if (draft.date_order) {
      const int64_t time = parse_date(text, *draft.date_order, parser_.zone()).value();
      column.cells.add(&time);
    } else if (const std::optional<Value> value = parser_.parse(column.type, text)) {
      column.cells.add(value->cell());
    } else {
      return false;
    }
    return true;
  }

  // Whether the misfit has quotes that neither its content nor a program that quotes every cell explains.
  bool is_marked_as_text(const ColumnDraft& draft) const {
    return draft.misfit.quoted && draft.misfit.text.find(table_.separator) == std::string::npos && !draft.is_all_quoted;
  }

  [[noreturn]] void fail_misfit(const ColumnDraft& draft) const {
    table_.fail(draft.misfit_line,
                fmt::format("`{}` is no {}, unlike most of column `{}`; correct it, start the line with # to "
                            "skip it, or put this cell alone in quotes to make the column text",
                            escaped(draft.misfit.text.substr(0, 60)), draft.usual->name, escaped(draft.column.name)));
  }

  const TableText& table_;
  CellParser parser_;
  TableHeader header_;
  size_t memory_;
  RowReader body_ = table_.rows();
  size_t row_count_ = 0;
  std::vector<ColumnDraft> drafts_;
};

}  // namespace

LookupTable load_lookup_table(const std::string& path, const TimeZone& zone, size_t& memory_left,
                              const LookupTable* like) {
  struct stat status {};
  const size_t size = stat(path.c_str(), &status) == 0 ? status.st_size : 0;
  if (size > kLargestTableFile)
    throw UsageError(fmt::format("{}: a table is at most {} MiB", path, kLargestTableFile >> 20));
  check_table_memory(path, size * kMemoryToDecode, memory_left);
  // A pipe has no size.
  const TableText table(path, read_text_file(path, std::min(kLargestTableFile, memory_left / kMemoryToDecode)));
  TableLoader loader(table, zone, memory_left);
  LookupTable loaded = like ? loader.load_like(*like) : loader.load();
  for (const LookupTable::Column& column : loaded.columns) memory_left -= column.cells.memory();
  return loaded;
}

Value list_column(const LookupTable& table, const LookupTable::Column& column, size_t& memory_left) {
  const size_t needed = column.cells.memory() + column.cells.size() * kMemoryToIndex;
  check_table_memory(table.path, needed, memory_left);
  memory_left -= needed;
  return column.cells.to_list();
}

}  // namespace tq
