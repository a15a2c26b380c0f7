// Turns the rows or packets of one result into the bytes of a format. Where those go is not its concern.
#pragma once

#include <functional>

#include "base/byte_writer.h"
#include "types/sink.h"

namespace tq {

class ResultWriter {
 public:
  virtual ~ResultWriter() = default;
  // `columns` starts with those of its schema.
  virtual void write(std::span<const Column> columns, Rows rows) = 0;
  // Writes any rows that it holds back, if the format lets it.
  virtual void flush() {}
  virtual void finish() { flush(); }
  // As Sink::row_writer().
  virtual std::unique_ptr<ResultWriter> row_writer(ByteWriter& /*out*/) const { return nullptr; }
  // What to repeat when its rows go on after those of another result.
  virtual std::string heading() const { return {}; }
};

using WriterFactory = std::function<std::unique_ptr<ResultWriter>(ByteWriter& out)>;

}  // namespace tq
