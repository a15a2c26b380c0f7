// Makes the record of each row, and reads a column back from it.
#include <fmt/core.h>
#include <re2/re2.h>

#include <charconv>
#include <cmath>

#include "base/ascii.h"
#include "records/cell_parser.h"
#include "records/stream/format_reader.h"
#include "records/stream/row_schema.h"
#include "types/escape.h"
#include "types/list_writer.h"
#include "types/text.h"

namespace tq {
namespace {

struct Extent32 {
  uint32_t offset;
  uint32_t size;
};

// Leading zeros are left to the general parser, which refuses them.
std::optional<Addr> plain_ipv4(std::string_view text) {
  uint32_t address = 0;
  uint32_t octet = 0;
  size_t digits = 0;
  size_t dots = 0;
  for (const char c : text) {
    const auto digit = static_cast<uint8_t>(c - '0');
    if (digit <= 9 && (digits == 0 || octet > 0) && (octet = octet * 10 + digit) <= 255) {
      ++digits;
      continue;
    }
    if (c != '.' || std::exchange(digits, 0) == 0) return std::nullopt;
    address = address << 8 | std::exchange(octet, 0);
    ++dots;
  }
  return dots == 3 && digits ? std::optional(Addr::v4(address << 8 | octet)) : std::nullopt;
}

// Since 1970, in whichever of seconds, milliseconds, microseconds and nanoseconds puts it before the year 5138.
std::optional<int64_t> epoch_time(std::string_view text) {
  const size_t digits = std::min(text.find('.'), text.size());
  const char* unit = digits <= 11 ? "s" : digits <= 14 ? "ms" : digits <= 17 ? "us" : "ns";
  if (text.find_first_not_of("0123456789.") != text.npos) return std::nullopt;
  const std::optional<Value> time = parse_value(type_of(Kind::Duration), std::string(text) + unit);
  return time ? std::optional(time->as<int64_t>()) : std::nullopt;
}

class RecordMaker final : public CellSink {
 public:
  RecordMaker(const RowSchema& schema, Report& report)
      : schema_(schema), report_(report), record_(schema.fixed_size, 0), slots_(schema.columns.size()) {
    for (size_t i = 0; i < schema.columns.size(); ++i) {
      const RowColumn& column = schema.columns[i];
      by_name_.emplace(column.name, i);
      slots_[i] = {column.place, column.type->element ? column.type->element : column.type,
                   column.type->element != nullptr};
      if (column.type->element && column.place != RowColumn::kUnread) lists_.push_back(i);
    }
    for (size_t i = 0; i < schema.columns.size(); ++i) by_name_.emplace(lower_case(schema.columns[i].name), i);
  }

  int column(std::string_view name, const ColumnHint& /*hint*/) override {
    auto found = by_name_.find(name);
    if (found == by_name_.end()) found = by_name_.find(lower_case(name));
    if (found == by_name_.end()) return kUnwanted;
    slots_[found->second].is_in_file = true;
    return slots_[found->second].place == RowColumn::kUnread ? kUnwanted : static_cast<int>(found->second);
  }

  bool accept_columns() override {
    if (std::ranges::none_of(slots_, &Slot::is_in_file)) return false;
    for (size_t i = 0; i < slots_.size(); ++i) {
      if (std::exchange(slots_[i].is_in_file, true) || slots_[i].place == RowColumn::kUnread) continue;
      report_.warn(
          fmt::format("{}: has no column `{}`, which is null in its rows", file, escaped(schema_.columns[i].name)));
    }
    return true;
  }

  void add_text(int column, std::string_view text) override {
    Slot& slot = slots_[column];
    switch (slot.type->kind) {
      case Kind::String: return put(column, Bytes::of(text));
      case Kind::Int:
        if (put_number<int64_t>(column, text)) return;
        break;
      case Kind::Float:
        if (put_number<double>(column, text)) return;
        break;
      case Kind::Addr:
        if (const std::optional<Addr> address = plain_ipv4(text)) return put(column, &*address, sizeof(Addr));
        break;
      case Kind::Time:
        if (const std::optional<int64_t> time = time_of(text, slot, schema_.columns[column]))
          return put(column, &*time, sizeof *time);
        break;
      default: break;
    }
    std::string cell(text);
    if (is_missing_cell(cell)) return;
    // In what is declared a whole number, a mark before three digits can only be one between thousands.
    static const RE2 grouped(R"(-?[1-9]\d{0,2}((,\d{3})+|(\.\d{3})+))");
    if (schema_.columns[column].is_declared && slot.type->is_integer() && RE2::FullMatch(cell, grouped))
      std::erase_if(cell, [](char c) { return c == ',' || c == '.'; });
    const std::optional<Value> value = CellParser(separator, schema_.zone).parse(slot.type, cell);
    if (!value)
      fail_misfit(column, fmt::format("`{}` is no {}", escaped(text.substr(0, 60)), slot.type->name), "string");
    add_cell(column, slot.type, value->cell());
  }

  void add_cell(int column, Type type, const void* cell) override {
    if (type != slots_[column].type) {
      std::string text;
      append_text(type, cell, text);
      return add_text(column, text);
    }
    type->borrows() ? put(column, load<Bytes>(cell)) : put(column, cell, type->width);
  }

  void start_list(int column) override {
    if (slots_[column].is_list) record_[slots_[column].place] = 1;
  }

  void end_row() override {
    for (const size_t column : lists_) {
      place_bytes(slots_[column].place, slots_[column].elements);
      slots_[column].elements.clear();
    }
    // A row with no time stays beside the one before.
    const size_t time_place = schema_.time_column ? slots_[*schema_.time_column].place : RowColumn::kUnread;
    if (time_place != RowColumn::kUnread && record_[time_place]) time_ = load<int64_t>(&record_[time_place + 1]);
    if (!time_ && time_place != RowColumn::kUnread)
      report_.warn(fmt::format("{}: its first row has no time, and is taken to be of 1970", file));
    time_ = time_.value_or(0);
    (*emit)(Bytes::of(record_), *time_);
    record_.resize(schema_.fixed_size);
    std::memset(record_.data(), 0, record_.size());
  }

  const RowDecoder::Emit* emit = nullptr;

 private:
  struct Slot {
    size_t place = 0;
    Type type = nullptr;  // of it or its elements
    bool is_list = false;
    bool is_in_file = false;
    std::string elements;
    // The last time that was read in full, less its fraction, which is between these two.
    std::string before_fraction;
    std::string after_fraction;
    int64_t second = 0;
  };

  [[noreturn]] void fail_misfit(int column, const std::string& what, const std::string& better) const {
    const std::string& name = schema_.columns[column].name;
    fail(fmt::format("{}, unlike the first values of `{}`\nhint: {}", what, escaped(name),
                     schema_.declaration(name, better)));
  }

  template <class T>
  bool put_number(int column, std::string_view text) {
    T number{};
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    if (error != std::errc() || end != text.end() || !std::isfinite(number)) return false;
    put(column, &number, sizeof number);
    return true;
  }

  // Most rows are of the same second as the one before.
  std::optional<int64_t> time_of(std::string_view text, Slot& slot, const RowColumn& column) const {
    if (const size_t start = slot.before_fraction.size(); start > 0 && text.starts_with(slot.before_fraction)) {
      size_t at = start + (start < text.size() && text[start] == '.');
      int64_t fraction = 0;
      for (int64_t weight = kSecond / 10; at > start && at < text.size() && text[at] >= '0' && text[at] <= '9';
           weight /= 10)
        fraction += (text[at++] - '0') * weight;
      if (text.substr(at) == slot.after_fraction) return slot.second + fraction;
    }
    const std::optional<Value> iso = parse_value(slot.type, text, schema_.zone);
    const bool is_written = !iso && column.date_order;
    const std::optional<int64_t> time = iso          ? iso->as<int64_t>()
                                        : is_written ? parse_date(std::string(text), *column.date_order, schema_.zone)
                                                     : epoch_time(text);
    const size_t point = iso ? 19 : std::min(text.find('.'), text.size());
    if (time && *time >= 0 && !is_written && (iso ? text.size() >= point && text[16] == ':' : point <= 11)) {
      const bool has_fraction = point < text.size() && text[point] == '.';
      slot.before_fraction = text.substr(0, point);
      slot.after_fraction =
          text.substr(has_fraction ? std::min(text.find_first_not_of("0123456789", point + 1), text.size()) : point);
      slot.second = *time - *time % kSecond;
    }
    return time;
  }

  void claim(int column) {
    const Slot& slot = slots_[column];
    if (std::exchange(record_[slot.place], 1) && !slot.is_list)
      fail_misfit(column, "this is a list", slot.type->name + "[..]");
  }

  void put(int column, const void* cell, size_t width) {
    claim(column);
    Slot& slot = slots_[column];
    slot.is_list ? void(slot.elements.append(static_cast<const char*>(cell), width))
                 : void(std::memcpy(&record_[slot.place + 1], cell, width));
  }

  void put(int column, Bytes bytes) {
    claim(column);
    Slot& slot = slots_[column];
    const auto size = static_cast<uint32_t>(bytes.size);
    if (!slot.is_list) return place_bytes(slot.place, bytes.text());
    slot.elements.append(reinterpret_cast<const char*>(&size), sizeof size).append(bytes.text());
    if (slot.elements.size() > kLargestRowRecord) fail("this row is longer than 16 MiB");
  }

  void place_bytes(size_t place, std::string_view bytes) {
    if (record_.size() + bytes.size() > kLargestRowRecord) fail("this row is longer than 16 MiB");
    store(&record_[place + 1], Extent32{static_cast<uint32_t>(record_.size()), static_cast<uint32_t>(bytes.size())});
    record_ += bytes;
  }

  static constexpr size_t kLargestRowRecord = 16 << 20;

  const RowSchema& schema_;
  Report& report_;
  std::string record_;
  std::vector<Slot> slots_;
  std::vector<size_t> lists_;
  std::map<std::string, size_t, std::less<>> by_name_;
  std::optional<int64_t> time_;
};

class AnyRowDecoder final : public RowDecoder {
 public:
  AnyRowDecoder(const RowSchema& schema, const std::string& file, Report& report) : maker_(schema, report) {
    maker_.file = file;
  }

  void add(Bytes bytes, bool is_paused) override {
    if (reader_) return reader_->add(bytes, is_paused);
    start_ += bytes.text();
    if (start_.size() < kBytesToTellRows && !bytes.empty()) return;
    is_foreign = !may_hold_rows(start_.substr(0, kBytesToTellRows));
    if (is_foreign) return;
    reader_ = make_format_reader(start_, maker_);
    reader_->add(Bytes::of(std::exchange(start_, {})), is_paused);
    if (bytes.empty()) reader_->add({}, false);
  }

  bool read(const Emit& emit) override {
    if (!reader_) return false;
    maker_.emit = &emit;
    const bool has_more = reader_->read();
    is_foreign = reader_->is_foreign;
    damage = reader_->damage;
    return has_more;
  }

  size_t memory() const override { return reader_ ? reader_->memory() : 0; }

 private:
  RecordMaker maker_;
  std::string start_;
  std::unique_ptr<FormatReader> reader_;
};

List list_in_record(Bytes bytes, Type element, Arena& arena) {
  if (!element->borrows()) return {arena.copy(bytes).data, bytes.size / element->width};
  size_t count = 0;
  for (Bytes rest = bytes; !rest.empty(); rest = rest.from(4 + load<uint32_t>(rest.data))) ++count;
  auto* cells = arena.array<Bytes>(count);
  for (size_t i = 0; i < count; ++i, bytes = bytes.from(4 + cells[i - 1].size))
    cells[i] = {bytes.data + 4, load<uint32_t>(bytes.data)};
  return {cells, count};
}

}  // namespace

void RowSchema::use(size_t column) {
  RowColumn& used = columns[column];
  if (used.place != RowColumn::kUnread) return;
  used.place = fixed_size;
  fixed_size += 1 + (used.type->borrows() ? sizeof(Extent32) : used.type->width);
}

std::string RowSchema::declaration(const std::string& column, std::string_view type) const {
  const bool is_plain =
      column.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.") == column.npos;
  const std::string name = escaped(column);
  if (source.empty()) return fmt::format("declare its type, as in --column '{}={}'", name, type);
  return fmt::format("declare its type, as in: source {} = \"...\" {{ {}: {} }}", source,
                     is_plain ? name : '`' + name + '`', type);
}

std::unique_ptr<RowDecoder> make_row_decoder(const RowSchema& schema, const std::string& file, Report& report) {
  return std::make_unique<AnyRowDecoder>(schema, file, report);
}

Kernel row_cell_kernel(const std::shared_ptr<const RowSchema>& schema, size_t column, uint32_t input) {
  return [schema, column, input](const Call& call, ColumnBuffer& out) {
    const size_t place = schema->columns[column].place;
    const Type type = out.type();
    const Packet* records = call.args[0].as<Packet>();
    for (const Row row : call.rows) {
      const Packet& record = records[row];
      if (call.args[0].nulls[row] || record.origin->row_input != input || !record.data[place]) {
        out.set_null(row);
        continue;
      }
      const uint8_t* cell = record.data + place + 1;
      if (!type->borrows()) {
        type->width == 8 ? out.set(row, load<uint64_t>(cell)) : void(std::memcpy(out.cell(row), cell, type->width));
        out.nulls()[row] = 0;
        continue;
      }
      const auto [offset, size] = load<Extent32>(cell);
      const Bytes bytes{record.data + offset, size};
      type->element ? out.set(row, list_in_record(bytes, type->element, call.arena)) : out.set(row, bytes);
    }
  };
}

}  // namespace tq
