// The body of an HTTP message of any version as a file, with the files of a form in it. Unless a query reads files,
// it does nothing.
#pragma once

#include "protocols/application/parser.h"

namespace tq {

class MimeReader;

class HttpBody {
 public:
  explicit HttpBody(Heap& heap) : heap_(heap) {}
  HttpBody(const HttpBody&) = delete;
  HttpBody& operator=(const HttpBody&) = delete;
  ~HttpBody();

  // `head` is written as in HTTP/1. The tracker must know the request of `pair` now or at close().
  void open(Bytes head, std::optional<uint64_t> pair, ParseContext& context);
  // The bytes lack the framing of chunks, and are still compressed.
  void add(Bytes bytes, ParseContext& context);
  void miss(uint64_t count);
  // It does nothing if the body is not open.
  void close(bool has_ended);

 private:
  Heap& heap_;
  CarriedFile* file_ = nullptr;
  MimeReader* form_ = nullptr;
};

}  // namespace tq
