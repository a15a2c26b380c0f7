// How a parser hands over a file that its protocol carries. The bytes pass through, and are never held.
#pragma once

#include <optional>
#include <string_view>

#include "base/bytes.h"

namespace tq {

struct FileStart {
  std::string_view source;  // the protocol, as Zeek names it; a literal
  Bytes name;               // as its sender gave it; may be empty
  Bytes encoding;           // HTTP's Content-Encoding, which is to be undone
  bool is_range = false;    // only a part of the file was asked for
  bool is_part = false;     // of a mail or a form

  std::optional<uint64_t> pair;  // of the message that carries it
  bool is_in_request = false;
  bool is_decrypted = false;  // set by the tracker
};

// It comes from ParseContext::open_file(), and lasts until close() or the end of its connection.
class CarriedFile {
 public:
  virtual void add(Bytes bytes) = 0;
  // So many bytes are not in the capture; 0 if the number is not known.
  virtual void miss(uint64_t count) = 0;
  // Says how many bytes add() and miss() should come to.
  virtual void expect(uint64_t count) = 0;
  // `has_ended` if its protocol has shown that no more of it follows.
  virtual void close(bool has_ended) = 0;

 protected:
  ~CarriedFile() = default;
};

}  // namespace tq
