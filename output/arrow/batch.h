// Rows gathered in Arrow's columnar layout. Addresses, enums and the other values that Arrow lacks become text.
#pragma once

#include <string>
#include <vector>

#include "types/sink.h"

namespace tq {

enum class ArrowKind : uint8_t { Bool, Int, UInt, Float, Timestamp, Duration, Text, Binary, List };

ArrowKind arrow_kind_of(Type type);

class ArrowColumn {
 public:
  explicit ArrowColumn(Type type);

  void append(const Column& column, Rows rows);

  size_t length() const { return length_; }
  size_t null_count() const { return null_count_; }
  // In the order that Arrow gives for its kind, the validity bitmap first.
  std::vector<std::string_view> buffers() const;
  // A list has one: its elements.
  const std::vector<ArrowColumn>& children() const { return children_; }
  size_t size_in_bytes() const;

 private:
  void append_cell(const void* cell, bool is_null);
  void append_text_cell(const void* cell);

  Type type_;
  ArrowKind kind_;
  size_t length_ = 0;
  size_t null_count_ = 0;
  std::string validity_;
  std::vector<int32_t> offsets_{0};
  std::string values_;
  std::vector<ArrowColumn> children_;
};

class ArrowBatch {
 public:
  // With the slack of its buffers, a full batch takes at most about `memory`.
  ArrowBatch(const Schema& schema, size_t memory);

  // Takes rows until it is full, and returns the rest.
  Rows append(std::span<const Column> columns, Rows rows);
  size_t length() const { return length_; }
  const std::vector<ArrowColumn>& columns() const { return columns_; }
  // Whether it is large enough to send.
  bool is_full() const { return length_ > 0 && size_in_bytes() >= full_size_; }

 private:
  size_t size_in_bytes() const;

  size_t full_size_;
  std::vector<ArrowColumn> columns_;
  size_t length_ = 0;
};

}  // namespace tq
