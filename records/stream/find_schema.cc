// Finds the columns of an input, and their types, from the start of its files.
#include <fmt/core.h>
#include <re2/re2.h>

#include "base/ascii.h"
#include "base/error.h"
#include "base/file_name.h"
#include "records/cell_parser.h"
#include "records/stream/format_reader.h"
#include "records/stream/row_schema.h"
#include "types/escape.h"

namespace tq {
namespace {

// The first of these that is there is the time.
constexpr std::string_view kTimeNames[] = {"ts",    "timestamp",  "@timestamp", "time",
                                           "_time", "datetime",   "date_time",  "event_time",
                                           "start", "start_time", "first_seen", "date"};

struct SampledColumn {
  std::string name;
  ColumnHint hint;
  bool is_mixed = false;  // its files, or its rows, say different things of it
  char separator = ',';
  std::vector<TableRow> cells;
};

bool can_stand_for(ColumnHint::Text text, Kind kind) {
  const bool is_address = kind >= Kind::Addr && kind <= Kind::Flow;
  switch (text) {
    case ColumnHint::Text::Number: return kind <= Kind::Float;
    case ColumnHint::Text::Quoted: return is_address || kind == Kind::Time;
    case ColumnHint::Text::Address: return is_address;
    default: return true;
  }
}

// Takes in what a further file or row says of a column.
void add_hint(const ColumnHint& hint, SampledColumn& column) {
  using Text = ColumnHint::Text;
  ColumnHint& known = column.hint;
  known.is_list |= hint.is_list;
  const auto admits = [](Text text, Type type) {
    return can_stand_for(text, type->kind) || type->kind == Kind::String ||
           (text == Text::Number && type->kind >= Kind::Time && type->kind <= Kind::Duration);
  };
  if (known.type && hint.type) {
    const bool are_numbers = known.type->is_number() && hint.type->is_number();
    if (are_numbers && hint.type->kind == Kind::Float) known.type = hint.type;
    column.is_mixed |= known.type != hint.type && !are_numbers;
  } else if (known.type || hint.type) {
    column.is_mixed |= known.type ? !admits(hint.text, known.type) : !admits(known.text, hint.type);
    if (hint.type) known.type = hint.type;
  } else if (known.text == Text::Anything) {
    known.text = hint.text;
  } else if (hint.text != Text::Anything && hint.text != known.text) {
    column.is_mixed |= hint.text == Text::Number || known.text == Text::Number;
    known.text = Text::Quoted;
  }
}

class Sampler final : public CellSink {
 public:
  int column(std::string_view name, const ColumnHint& hint) override {
    // Two files may spell a name in different letter cases.
    auto found = places_.find(name);
    if (const auto like = earlier_.find(lower_case(name)); found == places_.end() && like != earlier_.end())
      found = places_.emplace(name, like->second).first;
    if (found == places_.end()) {
      if (columns.size() == kMostSampledColumns) return kUnwanted;
      found = places_.emplace(name, columns.size()).first;
      columns.push_back({std::string(name), hint});
    }
    add_hint(hint, columns[found->second]);
    ++named;
    return static_cast<int>(found->second);
  }

  // Any text could be taken for one column.
  bool accept_columns() override {
    const std::string extension = format_extension(file);
    return named > 1 || counts_rows || extension == "csv" || extension == "tsv" || extension == "log";
  }

  void add_text(int index, std::string_view text) override {
    SampledColumn& column = columns[index];
    column.separator = separator;
    if (column.cells.size() < kMostSampledCells)
      column.cells.push_back({.cells = {{std::string(text.substr(0, 200))}}});
  }
  void add_cell(int, Type, const void*) override {}
  void start_list(int) override {}
  void end_row() override { ++rows; }

  void start_file(const std::string& name) {
    for (const auto& [each, place] : places_) earlier_.emplace(lower_case(each), place);
    file = name;
    line = named = rows = 0;
    counts_rows = false;
  }

  void forget_from(size_t count) {
    columns.resize(count);
    std::erase_if(places_, [count](const auto& entry) { return entry.second >= count; });
  }

  std::vector<SampledColumn> columns;
  size_t named = 0;
  size_t rows = 0;

 private:
  static constexpr size_t kMostSampledColumns = 2000;
  static constexpr size_t kMostSampledCells = 1000;

  std::map<std::string, size_t, std::less<>> places_;
  std::map<std::string, size_t> earlier_;
};

bool is_named_as_rows(const std::string& file) {
  const std::string extension = format_extension(file);
  return extension == "csv" || extension == "tsv" || extension.find("json") != extension.npos;
}

// Returns whether the file holds rows.
bool read_sample(const RowSample& sample, Sampler& sampler) {
  const size_t before = sampler.columns.size();
  sampler.start_file(sample.file);
  const std::unique_ptr<FormatReader> reader = make_format_reader(sample.start, sampler);
  try {
    reader->add(Bytes::of(sample.start), !sample.is_whole || sample.start.find('\n') != std::string::npos);
    if (sample.is_whole && !starts_arrow(sample.start)) reader->add({}, false);
    reader->read();
  } catch (const RunError&) {
    // A fault among the rows is for the run to report, and text with no header is no table unless its name says so.
    const bool is_meant = is_named_as_rows(sample.file) || starts_json(sample.start) || starts_arrow(sample.start);
    if (sampler.named == 0 && is_meant) throw;
  }
  const bool has_rows = !reader->is_foreign && sampler.named > 0;
  if (!has_rows) sampler.forget_from(before);
  return has_rows;
}

// Why the cells of a column could be numbers of two sizes, if they could.
std::string number_ambiguity(const SampledColumn& sampled, bool has_decimal_commas) {
  static const RE2 with_commas(R"(-?[1-9]\d{0,2}(,\d{3})*)");
  static const RE2 with_points(R"(-?[1-9]\d{0,2}(\.\d{3})*)");
  std::string example;
  for (const TableRow& row : sampled.cells) {
    const std::string& text = row.text_at(0);
    if (is_missing_cell(text) || text == "0") continue;
    if (!RE2::FullMatch(text, with_commas) && !(has_decimal_commas && RE2::FullMatch(text, with_points))) return {};
    if (example.empty() && text.find_first_of(".,") != text.npos) example = text;
  }
  return example.empty() ? ""
                         : fmt::format("the mark in `{}` could be a decimal one, or one between thousands", example);
}

bool shows_decimal_comma(const SampledColumn& sampled) {
  static const RE2 pattern(R"(-?\d+,(\d\d?|\d{4,}))");
  const auto shows = [](const TableRow& row) { return RE2::FullMatch(row.text_at(0), pattern); };
  return sampled.separator != ',' && std::ranges::any_of(sampled.cells, shows);
}

// As in a lookup table: dates, or else the first type that holds all the cells, or else the type of most.
RowColumn typed_column(const SampledColumn& sampled, bool has_decimal_commas, const TimeZone& zone) {
  RowColumn column{sampled.name, sampled.is_mixed ? type_of(Kind::String) : sampled.hint.type};
  if (column.type) return column;
  column.why_text = sampled.cells.empty()                             ? "no value of it was seen"
                    : sampled.hint.text == ColumnHint::Text::Anything ? number_ambiguity(sampled, has_decimal_commas)
                                                                      : "";
  if (!column.why_text.empty()) {
    column.type = type_of(Kind::String);
    return column;
  }
  const CellParser parser(sampled.separator, zone);
  const auto holds_all = [&](Kind kind) {
    const auto is_missing = [](const TableRow& row) { return is_missing_cell(row.text_at(0)); };
    const auto fits = [&](const TableRow& row) {
      return is_missing(row) || parser.parse(type_of(kind), row.text_at(0));
    };
    return can_stand_for(sampled.hint.text, kind) && std::ranges::all_of(sampled.cells, fits) &&
           !std::ranges::all_of(sampled.cells, is_missing);
  };
  if (const Kind* kind = std::ranges::find_if(kCellKinds, holds_all); kind != std::end(kCellKinds)) {
    column.type = type_of(*kind);
    return column;
  }
  DateOrderFinder dates;
  for (const TableRow& row : sampled.cells) {
    if (can_stand_for(sampled.hint.text, Kind::Time) && !is_missing_cell(row.text_at(0)))
      dates.add(row.text_at(0), zone);
  }
  column.date_order = dates.order();
  column.date_ambiguity = dates.ambiguity();
  const Type usual = sampled.hint.text == ColumnHint::Text::Anything ? parser.usual_type(sampled.cells, 0) : nullptr;
  column.type = column.date_order       ? type_of(Kind::Time)
                : holds_all(Kind::Flow) ? type_of(Kind::Flow)
                : usual                 ? usual
                                        : type_of(Kind::String);
  return column;
}

size_t column_named(const std::string& name, const RowSchema& schema) {
  auto found = std::ranges::find(schema.columns, name, &RowColumn::name);
  if (found == schema.columns.end())
    found = std::ranges::find(schema.columns, lower_case(name),
                              [](const RowColumn& each) { return lower_case(each.name); });
  return found - schema.columns.begin();
}

void apply_declaration(const std::string& name, std::string type, RowSchema& schema) {
  const size_t index = column_named(name, schema);
  RowColumn& column =
      index < schema.columns.size() ? schema.columns[index] : schema.columns.emplace_back(RowColumn{name});
  const bool is_list = type.ends_with("[..]");
  if (is_list) type.resize(type.size() - 4);
  column.date_ambiguity = column.why_text = "";
  column.is_declared = true;
  if (type == "dmy" || type == "mdy")
    column.date_order = type == "dmy" ? DateOrder::DayMonthYear : DateOrder::MonthDayYear;
  column.type = type == "dmy" || type == "mdy" ? type_of(Kind::Time) : find_type(type);
  if (!column.type || column.type->kind == Kind::Null || column.type->kind == Kind::Packet) {
    throw UsageError(
        fmt::format("the column `{}` is declared `{}`, which is no type\n"
                    "hint: there are bool, int, uint, float, string, bytes, addr, net, mac, flow, duration and "
                    "time; dmy and mdy for dates in those orders; and lists such as addr[..]",
                    escaped(name), escaped(type)));
  }
  if (is_list) column.type = list_of(column.type);
}

void choose_time_column(const std::string& named, RowSchema& schema) {
  const auto choose = [&](const std::string& name, bool takes_numbers) {
    const size_t index = column_named(name, schema);
    if (index == schema.columns.size()) return false;
    Type& type = schema.columns[index].type;
    if (type->kind != Kind::Time && !(takes_numbers && type->is_number())) return false;
    type = type_of(Kind::Time);
    schema.time_column = index;
    return true;
  };
  if (named.empty()) {
    // A number under one of the other names is more often a length of time.
    std::ranges::any_of(kTimeNames, [&](std::string_view name) {
      return choose(std::string(name), name == "ts" || name.ends_with("timestamp") || name == "_time");
    });
  } else if (!choose(named, true)) {
    const size_t index = column_named(named, schema);
    if (index == schema.columns.size())
      throw UsageError(fmt::format("the input has no column `{}` to be its time", escaped(named)));
    const std::string& why = schema.columns[index].date_ambiguity;
    throw UsageError(fmt::format("the column `{}` holds no times{}\nhint: {}", escaped(named),
                                 why.empty() ? "" : ", since " + why,
                                 schema.declaration(named, why.empty() ? "time" : "dmy")));
  }
}

}  // namespace

std::optional<RowSchema> find_row_schema(const std::function<std::optional<RowSample>()>& next,
                                         const RowDeclarations& declared, const TimeZone& zone) {
  Sampler sampler;
  bool has_rows = false;
  std::string empty_file;
  while (const std::optional<RowSample> sample = next()) {
    has_rows |= read_sample(*sample, sampler);
    if (sample->start.empty() && is_named_as_rows(sample->file)) empty_file = sample->file;
  }
  if (!has_rows && !empty_file.empty()) throw RunError(empty_file + ": is empty");
  if (!has_rows) return std::nullopt;
  RowSchema schema{.zone = zone, .source = declared.source};
  const bool has_decimal_commas = std::ranges::any_of(sampler.columns, shows_decimal_comma);
  for (const SampledColumn& sampled : sampler.columns) {
    RowColumn& column = schema.columns.emplace_back(typed_column(sampled, has_decimal_commas, zone));
    if (sampled.hint.is_list) column.type = list_of(column.type);
  }
  for (const auto& [name, type] : declared.types) apply_declaration(name, type, schema);
  choose_time_column(declared.time_column, schema);
  return schema;
}

}  // namespace tq
