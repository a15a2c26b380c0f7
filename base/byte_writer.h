// A buffer in front of wherever output goes. It starts empty and grows, so that a run can have very many.
#pragma once

#include <cstring>
#include <memory>
#include <string_view>

namespace tq {

class ByteWriter {
 public:
  // Bytes are delivered once about `threshold` of them have gathered.
  explicit ByteWriter(size_t threshold) : threshold_(threshold) {}
  virtual ~ByteWriter() = default;

  // Room for `size` bytes, of which advance_to() keeps those before `end`.
  char* room(size_t size) {
    if (capacity_ - size_ < size || !buffer_) make_room(size);
    return buffer_.get() + size_;
  }
  void advance_to(const char* end) { size_ = end - buffer_.get(); }
  void append(std::string_view bytes) {
    if (bytes.empty()) return;
    std::memcpy(room(bytes.size()), bytes.data(), bytes.size());
    size_ += bytes.size();
  }
  template <class T>
  void append_raw(const T& value) {
    append({reinterpret_cast<const char*>(&value), sizeof value});
  }

  // Delivers what has gathered. Throws RunError.
  void flush();
  // The same, and then these bytes, without copying them.
  void write_through(std::string_view bytes) {
    flush();
    if (!bytes.empty()) deliver(bytes);
  }
  // Flushes, and frees the buffer.
  void release();
  size_t gathered() const { return size_; }
  size_t capacity() const { return capacity_; }
  // Replaces bytes that were appended. Returns false where that cannot be done, as in a pipe.
  virtual bool overwrite(size_t /*offset*/, std::string_view /*bytes*/) { return false; }

 protected:
  virtual void deliver(std::string_view bytes) = 0;

 private:
  void make_room(size_t size);

  size_t threshold_;
  std::unique_ptr<char[]> buffer_;
  size_t capacity_ = 0;
  size_t size_ = 0;
};

}  // namespace tq
