// A field of an Arrow schema, and its values in one batch. The codes and the numbers of the tables' fields are those of
// Arrow's Schema.fbs and Message.fbs.
#pragma once

#include <map>
#include <vector>

#include "records/stream/flat_table.h"
#include "records/stream/format_reader.h"

namespace tq {

// The nodes and buffers of a batch, which the fields take in turn.
struct ArrowBody {
  Bytes take_buffer(bool is_read);

  CellSink& sink;
  FlatTable table;
  Bytes body;
  std::vector<std::unique_ptr<uint8_t[]>>& decompressed;
  size_t decompressed_size = 0;
  size_t nodes = 0;
  size_t buffers = 0;
  size_t views = 0;
};

class ArrowField {
 public:
  // The values of dictionaries, by their ids. Each is a cell's text.
  using Dictionaries = std::map<int64_t, std::vector<std::optional<std::string>>>;

  // It asks the sink for its columns. `budget` counts down the fields that a schema may have.
  ArrowField(const FlatTable& table, const std::string& name, bool is_in_list, CellSink& sink, size_t& budget,
             size_t depth = 0);

  // Finds the field whose dictionary has this id.
  ArrowField* user_of(int64_t id);
  void take(ArrowBody& batch, bool as_dictionary = false);
  bool is_read() const { return is_read_; }
  // Gives the sink one row's cells; or, to `column`, an entry of its dictionary.
  void emit(size_t row, CellSink& sink, const Dictionaries& dictionaries) const;
  void emit_value(size_t row, CellSink& sink, int column) const;

 private:
  // Of a dictionary, a list or a struct.
  void emit_indirect(size_t row, CellSink& sink, const Dictionaries& dictionaries) const;
  // Makes the column of each field within it a list, so that an empty one is not null.
  void start_lists(CellSink& sink) const;
  template <class T>
  T at(Bytes buffer, size_t index, CellSink& sink) const;
  int64_t integer(Bytes buffer, size_t index, size_t bits, bool is_signed, CellSink& sink) const;
  std::pair<size_t, size_t> range_of(size_t row, CellSink& sink) const;
  double float_at(size_t row, CellSink& sink) const;
  Bytes bytes_at(size_t row, CellSink& sink) const;
  Type own_type(const FlatTable& table);

  uint8_t code_ = 0;
  size_t bits_ = 64;
  bool is_signed_ = true;
  bool is_local_ = false;  // a date, or a time with no zone
  int64_t scale_ = 1;      // nanoseconds in its unit; or a fixed size; or a decimal's digits
  Type type_ = nullptr;
  std::optional<int64_t> dictionary_;
  size_t index_bits_ = 32;
  bool is_index_signed_ = true;
  int column_ = CellSink::kUnwanted;
  bool is_read_ = false;
  std::vector<ArrowField> children_;

  size_t length_ = 0;
  Bytes validity_;
  std::vector<Bytes> buffers_;
};

}  // namespace tq
