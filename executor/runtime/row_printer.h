// Turns rows into the text that their sink would write, so that this can be done on any thread.
#pragma once

#include <array>

#include "types/result_writer.h"

namespace tq {

class RowPrinter final : private ByteWriter {
 public:
  // Null if the sink's text is not made a row at a time.
  static std::unique_ptr<RowPrinter> of(const Sink& sink) {
    auto printer = std::make_unique<RowPrinter>();
    printer->writer_ = sink.row_writer(*printer);
    return printer->writer_ ? std::move(printer) : nullptr;
  }

  RowPrinter() : ByteWriter(SIZE_MAX / 2) {}

  // One column of bytes, which is valid until the next call.
  std::span<const Column> print(std::span<const Column> columns, Rows rows) {
    for (const Row& row : rows) {
      const size_t start = gathered();
      writer_->write(columns, {&row, 1});
      lines_[row].size = gathered() - start;
    }
    flush();
    for (const Row row : rows) lines_[row].data = std::exchange(text_, text_ + lines_[row].size);
    return {&column_, 1};
  }

 private:
  // The buffer keeps its bytes until more are written.
  void deliver(std::string_view bytes) override { text_ = Bytes::of(bytes).data; }

  std::unique_ptr<ResultWriter> writer_;
  const uint8_t* text_ = nullptr;
  std::array<Bytes, kBatchCapacity> lines_{};
  const Column column_{type_of(Kind::Bytes), lines_.data()};
};

}  // namespace tq
