// Finds the attachments of a mail and the files of a form (RFC 2045, 2046, 7578), as their bytes come.
#pragma once

#include <string>

#include "protocols/application/files/carried_file.h"
#include "protocols/application/parser.h"

namespace tq {

// The file's name that the header lines give, in Content-Disposition or Content-Type; empty if they give none.
std::string file_name_in(Bytes head);

class MimeReader {
 public:
  // Its parts are files like `whole`. It starts at the header lines.
  MimeReader(const FileStart& whole, Heap& heap);

  // Starts at a body instead, whose header lines were these.
  void start_body(Bytes head, ParseContext& context);
  void add(Bytes bytes, ParseContext& context);
  void miss(uint64_t count);
  void close(bool has_ended);

 private:
  enum class Coding : uint8_t { Plain, Base64, Quoted };

  void add_line(std::string_view line, ParseContext& context);
  bool take_boundary(std::string_view line);
  void add_content(std::string_view line);
  void end_part(bool has_ended);

  FileStart like_;
  std::pmr::vector<std::pmr::string> boundaries_;  // the innermost last
  std::pmr::string line_;
  std::pmr::string head_;
  // What is not yet decoded of base64; else the last line's end, which belongs to a boundary that follows.
  std::pmr::string held_;
  CarriedFile* part_ = nullptr;
  Coding coding_ = Coding::Plain;
  bool is_in_head_ = true;
  bool starts_line_ = true;
};

}  // namespace tq
