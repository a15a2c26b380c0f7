#include "records/stream/arrow_field.h"

#include <lz4frame.h>
#include <zstd.h>

#include <cmath>

#include "types/time_zone.h"

namespace tq {
namespace {

enum ArrowCode : uint8_t {
  kArrowNull = 1,
  kArrowInt,
  kArrowFloat,
  kArrowBinary,
  kArrowUtf8,
  kArrowBool,
  kArrowDecimal,
  kArrowDate,
  kArrowTime,
  kArrowTimestamp,
  kArrowInterval,
  kArrowList,
  kArrowStruct,
  kArrowUnion,
  kArrowFixedBinary,
  kArrowFixedList,
  kArrowMap,
  kArrowDuration,
  kArrowLargeBinary,
  kArrowLargeUtf8,
  kArrowLargeList,
  kArrowRunEnds,
  kArrowBinaryView,
  kArrowUtf8View,
};

bool is_arrow_list(uint8_t code) {
  return code == kArrowList || code == kArrowLargeList || code == kArrowFixedList || code == kArrowMap;
}

// IEEE 754's binary16. What is not finite comes as infinity.
double from_half(uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  const double size = exponent == 31 ? HUGE_VAL
                      : exponent     ? std::ldexp(1024 + fraction, exponent - 25)
                                     : std::ldexp(fraction, -24);
  return bits >> 15 ? -size : size;
}

bool decompress_arrow(uint8_t codec, Bytes stored, uint8_t* out, size_t size) {
  if (codec == 1) return ZSTD_decompress(out, size, stored.data, stored.size) == size;
  LZ4F_dctx* context = nullptr;
  if (LZ4F_isError(LZ4F_createDecompressionContext(&context, LZ4F_VERSION))) throw std::bad_alloc();
  size_t written = size;
  const size_t left = LZ4F_decompress(context, out, &written, stored.data, &stored.size, nullptr);
  LZ4F_freeDecompressionContext(context);
  return left == 0 && written == size;
}

}  // namespace

Bytes ArrowBody::take_buffer(bool is_read) {
  constexpr size_t kMostDecompressed = size_t{1} << 30;
  constexpr size_t kBestRatio = 40'000;
  const Bytes place = table.elements(2, 16).from(16 * buffers++);
  const auto offset = FlatTable::read<uint64_t>(place, 0);
  const auto size = FlatTable::read<uint64_t>(place, 8);
  if (place.size < 16 || !body.has(offset, size)) sink.fail("a buffer lies outside its batch");
  const Bytes stored = body.from(offset).first(size);
  const FlatTable compression = table.table(3);
  if (!compression || stored.empty() || !is_read) return stored;
  const auto whole = FlatTable::read<uint64_t>(stored, 0);
  if (whole == UINT64_MAX || whole == 0) return stored.from(8).first(whole);
  if (whole > kBestRatio * size || (decompressed_size += whole) > kMostDecompressed)
    sink.fail("a batch is over 1 GiB when it is decompressed");
  uint8_t* out = decompressed.emplace_back(new uint8_t[whole]).get();
  if (!decompress_arrow(compression.scalar<uint8_t>(0), stored.from(8), out, whole))
    sink.fail("a compressed buffer is damaged");
  return {out, whole};
}

// Null if tq has none like it.
Type ArrowField::own_type(const FlatTable& table) {
  constexpr int64_t kUnits[] = {kSecond, 1'000'000, 1000, 1};
  switch (code_) {
    case kArrowInt:
      bits_ = table.scalar<uint32_t>(0);
      is_signed_ = table.scalar<uint8_t>(1);
      return type_of(bits_ == 64 && !is_signed_ ? Kind::UInt : Kind::Int);
    case kArrowFloat: bits_ = 16U << (table.scalar<uint16_t>(0) & 3); return type_of(Kind::Float);
    case kArrowDecimal:
      scale_ = table.scalar<int32_t>(1);
      bits_ = table.scalar<uint32_t>(2, 128);
      return type_of(Kind::Float);
    case kArrowBool: return type_of(Kind::Bool);
    case kArrowNull:
    case kArrowUtf8:
    case kArrowLargeUtf8:
    case kArrowUtf8View: return type_of(Kind::String);
    case kArrowFixedBinary: scale_ = table.scalar<uint32_t>(0); [[fallthrough]];
    case kArrowBinary:
    case kArrowLargeBinary:
    case kArrowBinaryView: return type_of(Kind::Bytes);
    case kArrowDate:
      bits_ = table.scalar<int16_t>(0, 1) ? 64 : 32;
      scale_ = bits_ == 32 ? 24 * kHour : kUnits[1];
      is_local_ = true;
      return type_of(Kind::Time);
    case kArrowTimestamp:
      scale_ = kUnits[table.scalar<int16_t>(0) & 3];
      is_local_ = table.elements(1).empty();
      return type_of(Kind::Time);
    case kArrowTime: bits_ = table.scalar<uint32_t>(1, 32); [[fallthrough]];
    case kArrowDuration: scale_ = kUnits[table.scalar<int16_t>(0, 1) & 3]; return type_of(Kind::Duration);
    case kArrowFixedList: scale_ = table.scalar<uint32_t>(0); return nullptr;
    default: return nullptr;
  }
}

ArrowField::ArrowField(const FlatTable& table, const std::string& name, bool is_in_list, CellSink& sink, size_t& budget,
                       size_t depth)
    : code_(table.scalar<uint8_t>(2)), type_(own_type(table.table(3))) {
  constexpr size_t kDeepest = 16;
  if (budget-- == 0 || depth > kDeepest) sink.fail("the schema has too many fields, or nests too deeply");
  if (code_ == 0 || code_ == kArrowUnion || code_ == kArrowRunEnds || code_ > kArrowUtf8View)
    sink.fail("a column is a union, is run-end encoded, or has another type that tq cannot read");
  if (const FlatTable encoding = table.table(4)) {
    dictionary_ = encoding.scalar<int64_t>(0);
    index_bits_ = encoding.table(1).scalar<uint32_t>(0, 32);
    is_index_signed_ = encoding.table(1).scalar<uint8_t>(1, !encoding.table(1));
  }
  ColumnHint hint{type_, is_in_list};
  // Arrow has no addresses. What tq wrote says which text stands for one, and of any other text the values tell.
  if (type_ == type_of(Kind::String)) hint = {nullptr, is_in_list, ColumnHint::Text::Address};
  for (size_t i = 0; i < table.table_count(6) && !hint.type; ++i) {
    const FlatTable entry = table.table_at(6, i);
    if (entry.elements(0).text() != "tq.type" || !type_) continue;
    const Type named = find_type(entry.elements(1).text());
    hint.type = named && named->kind >= Kind::Addr && named->kind <= Kind::Flow ? named : type_;
  }
  if (type_) column_ = sink.column(name, hint);
  is_read_ = column_ != CellSink::kUnwanted;
  for (size_t i = 0; i < table.table_count(5) && !dictionary_; ++i) {
    const FlatTable child = table.table_at(5, i);
    const bool is_list = is_arrow_list(code_);
    children_.emplace_back(child, is_list ? name : name + "." + std::string(child.elements(0).text()),
                           is_in_list || is_list, sink, budget, depth + 1);
    is_read_ |= children_.back().is_read_;
  }
}

ArrowField* ArrowField::user_of(int64_t id) {
  for (ArrowField& child : children_) {
    if (ArrowField* user = child.user_of(id)) return user;
  }
  return dictionary_ == id && is_read_ ? this : nullptr;
}

void ArrowField::take(ArrowBody& batch, bool as_dictionary) {
  const Bytes node = batch.table.elements(1, 16).from(16 * batch.nodes++);
  if (node.size < 16) batch.sink.fail("a batch has fewer columns than the schema");
  length_ = FlatTable::read<uint64_t>(node, 0);
  const uint8_t layout = dictionary_ && !as_dictionary ? uint8_t{kArrowInt} : code_;
  buffers_.clear();
  if (layout == kArrowNull) return;
  validity_ = batch.take_buffer(is_read_);
  if (FlatTable::read<uint64_t>(node, 8) == 0) validity_ = {};
  size_t count = layout == kArrowStruct || layout == kArrowFixedList ? 0 : 1;
  if (layout == kArrowBinary || layout == kArrowUtf8 || layout == kArrowLargeBinary || layout == kArrowLargeUtf8)
    count = 2;
  if (layout >= kArrowBinaryView) count += FlatTable::read<uint32_t>(batch.table.elements(4, 8), 8 * batch.views++);
  while (buffers_.size() < count) buffers_.push_back(batch.take_buffer(is_read_));
  for (ArrowField& child : children_) child.take(batch);
}

template <class T>
T ArrowField::at(Bytes buffer, size_t index, CellSink& sink) const {
  if (index >= buffer.size / sizeof(T)) sink.fail("a value lies outside its buffer");
  return load<T>(buffer.data + index * sizeof(T));
}

int64_t ArrowField::integer(Bytes buffer, size_t index, size_t bits, bool is_signed, CellSink& sink) const {
  if (bits == 64) return at<int64_t>(buffer, index, sink);
  if (bits == 32) return is_signed ? at<int32_t>(buffer, index, sink) : int64_t{at<uint32_t>(buffer, index, sink)};
  if (bits == 16) return is_signed ? at<int16_t>(buffer, index, sink) : int64_t{at<uint16_t>(buffer, index, sink)};
  return is_signed ? at<int8_t>(buffer, index, sink) : int64_t{at<uint8_t>(buffer, index, sink)};
}

std::pair<size_t, size_t> ArrowField::range_of(size_t row, CellSink& sink) const {
  if (code_ == kArrowFixedList || code_ == kArrowFixedBinary) return {row * scale_, (row + 1) * scale_};
  const size_t bits = code_ >= kArrowLargeBinary ? 64 : 32;
  return {integer(buffers_[0], row, bits, true, sink), integer(buffers_[0], row + 1, bits, true, sink)};
}

double ArrowField::float_at(size_t row, CellSink& sink) const {
  const Bytes values = buffers_[0];
  if (code_ == kArrowFloat) {
    return bits_ == 16   ? from_half(at<uint16_t>(values, row, sink))
           : bits_ == 32 ? at<float>(values, row, sink)
                         : at<double>(values, row, sink);
  }
  double digits = 0;
  if (bits_ == 256) {
    // The low half is taken as signed, so that a small negative number is not the difference of two huge ones.
    const auto [low, high] = at<std::array<Int128, 2>>(values, row, sink);
    digits = std::ldexp(static_cast<double>(high) + (low < 0), 128) + static_cast<double>(low);
  } else {
    digits =
        static_cast<double>(bits_ == 128 ? at<Int128>(values, row, sink) : integer(values, row, bits_, true, sink));
  }
  return scale_ < 0 ? digits * std::pow(10, -scale_) : digits / std::pow(10, scale_);
}

Bytes ArrowField::bytes_at(size_t row, CellSink& sink) const {
  Bytes data = buffers_.back();
  size_t start = 0;
  size_t size = 0;
  if (code_ >= kArrowBinaryView) {
    constexpr size_t kLongestInline = 12;
    const auto view = at<std::array<uint32_t, 4>>(buffers_[0], row, sink);
    size = view[0];
    data = size <= kLongestInline          ? buffers_[0]
           : view[2] < buffers_.size() - 1 ? buffers_[view[2] + size_t{1}]
                                           : Bytes();
    start = size <= kLongestInline ? 16 * row + 4 : view[3];
  } else {
    std::tie(start, size) = range_of(row, sink);
    size -= start;
  }
  if (!data.has(start, size)) sink.fail("a value lies outside its buffer");
  return {data.data + start, size};
}

void ArrowField::emit(size_t row, CellSink& sink, const Dictionaries& dictionaries) const {
  if (row >= length_) sink.fail("a column is shorter than its batch");
  !dictionary_&& children_.empty() ? emit_value(row, sink, column_) : emit_indirect(row, sink, dictionaries);
}

void ArrowField::start_lists(CellSink& sink) const {
  if (column_ != CellSink::kUnwanted) sink.start_list(column_);
  for (const ArrowField& child : children_) child.start_lists(sink);
}

[[gnu::noinline]] void ArrowField::emit_indirect(size_t row, CellSink& sink, const Dictionaries& dictionaries) const {
  if (code_ == kArrowNull || (!validity_.empty() && !(at<uint8_t>(validity_, row / 8, sink) >> row % 8 & 1))) return;
  if (dictionary_) {
    const size_t index = integer(buffers_[0], row, index_bits_, is_index_signed_, sink);
    const auto values = dictionaries.find(*dictionary_);
    if (values == dictionaries.end())
      sink.fail("a column's dictionary does not come before its rows\nhint: write an Arrow stream instead of a file");
    if (index >= values->second.size()) sink.fail("an index is not in its dictionary");
    if (const std::optional<std::string>& text = values->second[index]) sink.add_text(column_, *text);
    return;
  }
  constexpr size_t kLongestList = 1 << 20;
  const auto [first, end] = is_arrow_list(code_) ? range_of(row, sink) : std::pair(row, row + 1);
  if (end - first > kLongestList) sink.fail("a list has over a million elements");
  for (const ArrowField& child : children_) {
    if (is_arrow_list(code_)) child.start_lists(sink);
    for (size_t i = first; i < end && child.is_read_; ++i) child.emit(i, sink, dictionaries);
  }
}

[[gnu::flatten]] void ArrowField::emit_value(size_t row, CellSink& sink, int column) const {
  if (code_ == kArrowNull || (!validity_.empty() && !(at<uint8_t>(validity_, row / 8, sink) >> row % 8 & 1))) return;
  if (type_->kind == Kind::String) return sink.add_text(column, bytes_at(row, sink).text());
  if (type_->kind == Kind::Bytes) {
    const Bytes bytes = bytes_at(row, sink);
    return sink.add_cell(column, type_, &bytes);
  }
  if (type_->kind == Kind::Bool) {
    const bool value = at<uint8_t>(buffers_[0], row / 8, sink) >> row % 8 & 1;
    return sink.add_cell(column, type_, &value);
  }
  if (type_->kind == Kind::Float) {
    const double value = float_at(row, sink);
    return std::isfinite(value) ? sink.add_cell(column, type_, &value) : void();
  }
  int64_t value = integer(buffers_[0], row, bits_, is_signed_, sink);
  if (__builtin_mul_overflow(value, scale_, &value)) sink.fail("a time is outside the years 1678 to 2261");
  if (is_local_ && !sink.zone.is_utc()) value = sink.zone.from_local(value);
  sink.add_cell(column, type_, &value);
}

}  // namespace tq
