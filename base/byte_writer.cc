#include "base/byte_writer.h"

#include <algorithm>
#include <utility>

namespace tq {

void ByteWriter::make_room(size_t size) {
  if (size_ + size > threshold_) flush();
  if (capacity_ - size_ >= size && buffer_) return;
  capacity_ = std::max(size_ + size, std::min(2 * capacity_, threshold_));
  std::unique_ptr<char[]> larger(new char[capacity_]);
  std::copy_n(buffer_.get(), size_, larger.get());
  buffer_ = std::move(larger);
}

void ByteWriter::flush() {
  if (size_ > 0) deliver({buffer_.get(), std::exchange(size_, 0)});
}

void ByteWriter::release() {
  flush();
  buffer_.reset();
  capacity_ = 0;
}

}  // namespace tq
