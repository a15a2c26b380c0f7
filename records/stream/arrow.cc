// Arrow's IPC stream, and its file format, which holds a stream. It keeps one batch at a time.
#include <utility>

#include "records/stream/arrow_field.h"
#include "types/text.h"

namespace tq {
namespace {

// Collects a dictionary's values as text.
class DictionarySink final : public CellSink {
 public:
  explicit DictionarySink(const CellSink& place) {
    file = place.file;
    line = place.line;
    zone = place.zone;
    counts_rows = true;
  }
  int column(std::string_view, const ColumnHint&) override { return 0; }
  void add_text(int, std::string_view text) override { value = text; }
  void add_cell(int, Type type, const void* cell) override { append_text(type, cell, value.emplace()); }
  void start_list(int) override {}
  void end_row() override {}

  std::optional<std::string> value;
};

class ArrowReader final : public FormatReader {
 public:
  explicit ArrowReader(CellSink& sink) : FormatReader(sink) { sink.counts_rows = true; }

  void add(Bytes bytes, bool /*is_paused*/) override {
    buffer_.erase(0, std::exchange(at_, 0));
    if (bytes.empty() && !has_ended_ && (!buffer_.empty() || is_file_)) damage = "cut short inside a batch";
    if (!has_ended_) buffer_ += bytes.text();
  }

  bool read() override {
    constexpr size_t kRowsAtOnce = 4096;
    for (size_t count = 0; count < kRowsAtOnce; ++count, ++row_) {
      while (row_ == rows_) {
        if (!read_message()) return false;
      }
      ++sink_.line;
      for (const ArrowField* field : read_fields_) field->emit(row_, sink_, dictionaries_);
      sink_.end_row();
    }
    return true;
  }

  size_t memory() const override {
    return std::max(buffer_.capacity(), wanted_) + decompressed_size_ + dictionary_size_;
  }

 private:
  enum Message : uint8_t { kSchema = 1, kDictionary, kBatch };
  static constexpr uint32_t kMessageMark = 0xffffffff;

  [[noreturn]] void fail_unmarked() const { sink_.fail("this is no message of Arrow 0.15 or later"); }

  // Most readers find a file's schema through its footer, so writers depart from the format here unnoticed. arrow-rs
  // pads the magic number to 64 bytes. Polars leaves out the schema's mark and size, so that ends at the next mark.
  bool read_unmarked_start(Bytes rest) {
    constexpr size_t kLargestSchema = 4 << 20;
    constexpr size_t kEnoughOfRoot = 64;
    constexpr int16_t kVersion5 = 4;
    if (load<uint64_t>(rest.data) == 0) return at_ += 8, true;
    if (rest.size < kEnoughOfRoot) return false;
    const FlatTable root = FlatTable::root_of(rest.first(kEnoughOfRoot));
    if (root.scalar<int16_t>(0) != kVersion5 || root.scalar<uint8_t>(1) != kSchema) fail_unmarked();
    for (size_t size = 0; rest.has(size, 4); size += 4) {
      if (size > kLargestSchema) fail_unmarked();
      if (load<uint32_t>(rest.data + size) != kMessageMark) continue;
      at_ += size;
      read_schema(FlatTable::root_of(rest.first(size)).table(2));
      return true;
    }
    return false;
  }

  bool read_message() {
    if (at_ == 0 && !has_schema_ && buffer_.starts_with("ARROW1")) {
      is_file_ = true;
      at_ = kBytesToTellRows;
    }
    const Bytes rest = Bytes::of(buffer_).from(at_);
    if (has_ended_ || is_foreign || rest.size < 8) return false;
    if (load<uint32_t>(rest.data) != kMessageMark) {
      if (is_file_ && !has_schema_) return read_unmarked_start(rest);
      fail_unmarked();
    }
    const size_t size = load<uint32_t>(rest.data + 4);
    if (size == 0) {
      // Streams may follow one another, and a file has only its footer left.
      has_ended_ = is_file_;
      at_ += 8;
      return true;
    }
    if (!rest.has(8, size)) return false;
    const FlatTable message = FlatTable::root_of(rest.from(8).first(size));
    const auto body_size = message.scalar<uint64_t>(3);
    if (!rest.has(8 + size, body_size)) {
      // The first time, only memory() is told, so that a batch that is too large is refused before room is taken.
      const size_t needed = std::min<uint64_t>(body_size, size_t{1} << 40) + size + (1 << 20);
      if (std::exchange(wanted_, std::max(wanted_, needed)) >= needed && needed < (1 << 30)) buffer_.reserve(needed);
      return false;
    }
    const Bytes body = rest.from(8 + size).first(body_size);
    at_ += 8 + size + body_size;
    switch (message.scalar<uint8_t>(1)) {
      case kSchema: read_schema(message.table(2)); break;
      case kDictionary: read_dictionary(message.table(2), body); break;
      case kBatch: read_batch(message.table(2), body); break;
      default: sink_.fail("a message is no schema, dictionary or batch");
    }
    return true;
  }

  void read_schema(const FlatTable& schema) {
    if (schema.scalar<int16_t>(0) != 0) sink_.fail("the file is big-endian");
    fields_.clear();
    read_fields_.clear();
    size_t budget = 10'000;
    for (size_t i = 0; i < schema.table_count(1); ++i) {
      const FlatTable field = schema.table_at(1, i);
      fields_.emplace_back(field, std::string(field.elements(0).text()), false, sink_, budget);
    }
    for (const ArrowField& field : fields_) {
      if (field.is_read()) read_fields_.push_back(&field);
    }
    has_schema_ = true;
    is_foreign = !sink_.accept_columns();
  }

  // A column of nulls has no bytes, so only this bounds the rows of a batch.
  size_t length_of(const FlatTable& batch, size_t bytes) const {
    const auto length = batch.scalar<uint64_t>(0);
    if (length > (1 << 17) + (batch.table(3) ? 4096 : 8) * bytes) sink_.fail("a batch claims more rows than it holds");
    return length;
  }

  void read_dictionary(const FlatTable& dictionary, Bytes body) {
    const auto size_of = [](const std::optional<std::string>& text) { return sizeof text + (text ? text->size() : 0); };
    const auto id = dictionary.scalar<int64_t>(0);
    for (ArrowField& field : fields_) {
      ArrowField* user = field.user_of(id);
      if (!user) continue;
      decompressed_.clear();
      ArrowBody batch{sink_, dictionary.table(1), body, decompressed_};
      user->take(batch, true);
      auto& values = dictionaries_[id];
      if (!dictionary.scalar<uint8_t>(2)) {
        for (const auto& value : std::exchange(values, {})) dictionary_size_ -= size_of(value);
      }
      DictionarySink texts(sink_);
      for (size_t row = 0, count = length_of(batch.table, body.size); row < count; ++row) {
        user->emit_value(row, texts, 0);
        values.push_back(std::exchange(texts.value, {}));
        dictionary_size_ += size_of(values.back());
      }
      break;
    }
  }

  void read_batch(const FlatTable& table, Bytes body) {
    decompressed_.clear();
    ArrowBody batch{sink_, table, body, decompressed_};
    for (ArrowField& field : fields_) field.take(batch);
    decompressed_size_ = batch.decompressed_size;
    rows_ = length_of(table, body.size);
    row_ = 0;
  }

  std::string buffer_;
  size_t at_ = 0;
  size_t wanted_ = 0;
  bool is_file_ = false;
  bool has_schema_ = false;
  bool has_ended_ = false;
  std::vector<ArrowField> fields_;
  std::vector<const ArrowField*> read_fields_;
  ArrowField::Dictionaries dictionaries_;
  size_t dictionary_size_ = 0;
  std::vector<std::unique_ptr<uint8_t[]>> decompressed_;
  size_t decompressed_size_ = 0;
  size_t row_ = 0;
  size_t rows_ = 0;
};

}  // namespace

std::unique_ptr<FormatReader> make_arrow_reader(CellSink& sink) { return std::make_unique<ArrowReader>(sink); }

}  // namespace tq
