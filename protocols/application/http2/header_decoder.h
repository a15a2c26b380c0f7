// Decodes the header blocks that one end of an HTTP/2 connection sends, with nghttp2's HPACK (RFC 7541).
#pragma once

#include <nghttp2/nghttp2.h>

#include <string>

#include "base/bytes.h"
#include "base/heap.h"

namespace tq {

class HeaderDecoder {
 public:
  // Stands for a name or a value that was put in the sender's table by a block that is not in the capture.
  static constexpr std::string_view kUnknown = "<unknown>";

  explicit HeaderDecoder(Heap& heap);
  HeaderDecoder(const HeaderDecoder&) = delete;
  HeaderDecoder& operator=(const HeaderDecoder&) = delete;
  ~HeaderDecoder();

  // Takes a piece of a block. The first call loads nghttp2, and throws RunError if it cannot.
  void add(Bytes piece, bool is_last);
  // Blocks may have been lost. What later ones add to the table is still known.
  void forget();
  // For the next block.
  void clear();

  // A line `name: value` for each field so far. No name or value can end a line early.
  Bytes lines() const { return Bytes::of(lines_); }
  bool lacks_fields() const { return lacks_fields_; }

 private:
  void start();
  bool inflate(Bytes piece, bool is_last);
  void add_line(Bytes name, Bytes value);

  nghttp2_mem allocator_;
  nghttp2_hd_inflater* inflater_ = nullptr;
  std::pmr::string lines_;
  bool lacks_table_ = false;
  bool lacks_fields_ = false;
  bool is_damaged_ = false;  // the rest of this block cannot be read
};

}  // namespace tq
