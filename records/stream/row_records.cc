// Makes the record of each row, and reads a column back from it.
#include <fmt/core.h>
#include <re2/re2.h>

#include <bit>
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

// It works on words, since a branch for each character is often mispredicted. Leading zeros are left to the general
// parser, which refuses them.
std::optional<uint32_t> plain_ipv4(std::string_view text) {
  const auto size = static_cast<uint32_t>(std::min<size_t>(text.size(), 16));
  if (size < 7 || size > 15) return std::nullopt;
  const auto* bytes = reinterpret_cast<const uint8_t*>(text.data());
  // Every digit has the bit 0x10, and a dot lacks it. The product gathers those of four characters.
  const auto marks_at = [bytes](uint32_t at) {
    return (~load<uint32_t>(bytes + at) & 0x10101010) * 0x01020408 >> 28 << at;
  };
  const uint32_t last = size - 4;
  const uint32_t marks = marks_at(0) | marks_at(std::min(4U, last)) | marks_at(std::min(8U, last)) | marks_at(last);
  const uint32_t later = marks & (marks - 1);
  const uint32_t third = later & (later - 1);
  const uint32_t dots[] = {static_cast<uint32_t>(std::countr_zero(marks)),
                           static_cast<uint32_t>(std::countr_zero(later)),
                           static_cast<uint32_t>(std::countr_zero(third))};
  if (!third || third & (third - 1) || bytes[dots[0]] != '.' || bytes[dots[1]] != '.' || bytes[dots[2]] != '.')
    return std::nullopt;
  uint32_t faults = 0;
  const auto octet = [&](uint32_t start, uint32_t end) {
    static constexpr uint32_t kLeast[] = {0, 10, 100, 256};
    const uint32_t at = std::min(start, last);
    const uint32_t extra = end - start - 1;
    const uint32_t digits = (load<uint32_t>(bytes + at) ^ 0x30303030) >> 8 * (start - at) % 32 << 8 * (3 - extra % 4);
    const uint32_t value = (digits >> 8 & 0xff) * 100 + (digits >> 16 & 0xff) * 10 + (digits >> 24);
    faults |= (((digits + 0x76767676) | digits) & 0x80808080) | extra / 4 | (value | (value - kLeast[extra % 4])) >> 8;
    return value;
  };
  const uint32_t address = octet(0, dots[0]) << 24 | octet(dots[0] + 1, dots[1]) << 16 |
                           octet(dots[1] + 1, dots[2]) << 8 | octet(dots[2] + 1, size);
  return faults ? std::nullopt : std::optional(address);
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
    zone = schema.zone;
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

  [[gnu::flatten]] void add_text(int column, std::string_view text) override {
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
        if (const std::optional<uint32_t> address = plain_ipv4(text)) return put_ipv4(column, *address);
        break;
      case Kind::Time:
        if (const std::optional<int64_t> time = time_of(text, slot, schema_.columns[column]))
          return put(column, &*time, sizeof *time);
        break;
      default: break;
    }
    add_unusual_text(column, text);
  }

  [[gnu::noinline]] void add_unusual_text(int column, std::string_view text) {
    const Slot& slot = slots_[column];
    if (text.empty() && slot.type->kind == Kind::Bytes) return put(column, Bytes::of(text));
    std::string cell(text);
    if (is_missing_cell(cell)) return;
    // In what is declared a whole number, a mark before three digits can only be one between thousands.
    static const RE2 grouped(R"(-?[1-9]\d{0,2}((,\d{3})+|(\.\d{3})+))");
    if (schema_.columns[column].is_declared && slot.type->is_integer() && RE2::FullMatch(cell, grouped))
      std::erase_if(cell, [](char c) { return c == ',' || c == '.'; });
    const std::optional<Value> value = CellParser(separator, zone).parse(slot.type, cell);
    if (!value)
      fail_misfit(column, fmt::format("`{}` is no {}", escaped(text.substr(0, 60)), slot.type->name), "string");
    add_cell(column, slot.type, value->cell());
  }

  void add_cell(int column, Type type, const void* cell) override {
    if (type != slots_[column].type) return add_converted(column, type, cell);
    if (type->width == 8) return put(column, cell, 8);
    type->borrows() ? put(column, load<Bytes>(cell)) : put(column, cell, type->width);
  }

  [[gnu::noinline]] void add_converted(int column, Type type, const void* cell) {
    std::string text;
    append_text(type, cell, text);
    add_text(column, text);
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
    if (record_.size() != schema_.fixed_size) record_.resize(schema_.fixed_size);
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
  [[gnu::noinline]] std::optional<int64_t> time_of(std::string_view text, Slot& slot, const RowColumn& column) const {
    if (const size_t start = slot.before_fraction.size(); start > 0 && text.starts_with(slot.before_fraction)) {
      size_t at = start + (start < text.size() && text[start] == '.');
      int64_t fraction = 0;
      for (int64_t weight = kSecond / 10; at > start && at < text.size() && text[at] >= '0' && text[at] <= '9';
           weight /= 10)
        fraction += (text[at++] - '0') * weight;
      if (text.substr(at) == slot.after_fraction) return slot.second + fraction;
    }
    const std::optional<Value> iso = parse_value(slot.type, text, zone);
    const bool is_written = !iso && column.date_order;
    const std::optional<int64_t> time = iso          ? iso->as<int64_t>()
                                        : is_written ? parse_date(std::string(text), *column.date_order, zone)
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

  [[noreturn, gnu::noinline]] void fail_list(int column) const {
    fail_misfit(column, "this is a list", slots_[column].type->name + "[..]");
  }

  [[gnu::always_inline]] void claim(int column) {
    const Slot& slot = slots_[column];
    if (std::exchange(record_[slot.place], 1) && !slot.is_list) fail_list(column);
  }

  [[gnu::always_inline]] void put(int column, const void* cell, size_t width) {
    claim(column);
    Slot& slot = slots_[column];
    slot.is_list ? void(slot.elements.append(static_cast<const char*>(cell), width))
                 : void(std::memcpy(&record_[slot.place + 1], cell, width));
  }

  // The halves are stored one by one, since reading them back as one would stall the processor.
  void put_ipv4(int column, uint32_t bits) {
    const Addr address = Addr::v4(bits);
    if (slots_[column].is_list) return put(column, &address, sizeof address);
    put(column, &address.hi, sizeof address.hi);
    store(&record_[slots_[column].place + 1 + sizeof address.hi], address.lo);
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
    const auto each_cell = [&](auto set) {
      for (const Row row : call.rows) {
        const Packet& record = records[row];
        const bool is_null = call.args[0].nulls[row] || record.origin->row_input != input || !record.data[place];
        is_null ? out.set_null(row) : set(row, record.data + place + 1);
      }
    };
    if (type->borrows()) {
      each_cell([&](Row row, const uint8_t* cell) {
        const auto [offset, size] = load<Extent32>(cell);
        const Bytes bytes{records[row].data + offset, size};
        type->element ? out.set(row, list_in_record(bytes, type->element, call.arena)) : out.set(row, bytes);
      });
    } else if (type->kind == Kind::Addr) {
      each_cell([&](Row row, const uint8_t* cell) { out.set(row, load<Addr>(cell)); });
    } else if (type->width == 8) {
      each_cell([&](Row row, const uint8_t* cell) { out.set(row, load<uint64_t>(cell)); });
    } else {
      each_cell([&](Row row, const uint8_t* cell) {
        std::memcpy(out.cell(row), cell, type->width);
        out.nulls()[row] = 0;
      });
    }
  };
}

}  // namespace tq
