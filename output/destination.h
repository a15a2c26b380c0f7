// Where results go. A run ends in two steps, so that a failure to write one output leaves every earlier file as it was.
#pragma once

#include "base/budget.h"
#include "base/output_file.h"
#include "base/report.h"
#include "output/style.h"

namespace tq {

class Destination {
 public:
  virtual ~Destination() = default;
  // Writes out everything. Throws RunError.
  virtual void complete() = 0;
  // Puts the files in place.
  virtual void commit() = 0;
};

class SinkDestination : public Sink, public Destination {};

// One result in one file.
std::unique_ptr<SinkDestination> open_file_sink(const std::string& path, const OutputFileOptions& options,
                                                const WriterFactory& make_writer);

// `a.pcap.zst` as `a.1.pcap.zst`, `a.2.pcap.zst` and so on, until no such file exists.
std::string unused_path(const std::string& path);

// Told of each rotated file, once that is in its place. It may be empty.
using OnRotated = std::function<void(const std::string& path)>;

// A live result in a file for each period, with the period's start before the path's extension.
std::unique_ptr<SinkDestination> open_rotating_sink(const std::string& path, int64_t period, const TimeZone& zone,
                                                    const OutputFileOptions& options, WriterFactory make_writer,
                                                    OnRotated on_rotated);
// The pattern of those files' paths.
std::string rotating_pattern(const std::string& path);

// Whether a result is `file.uid, file.piece, save_as`. A row with no piece ends its file, which is kept if it has a
// name.
bool is_of_pieces(const Schema& schema);
// Such a result as files in a folder, whose path ends in a slash. `check` throws for a path that must not be written.
std::unique_ptr<SinkDestination> open_piece_sink(const std::string& folder, const Schema& schema,
                                                 std::function<void(const std::string& path)> check);

struct KeyedPath {
  std::string pattern;  // with a {NAME} for each key
  Schema keys;
  size_t first_key_column = 0;  // the window's id, if any, follows the keys
  // Whether each window's files are put in place as it closes. They then never replace another file.
  bool rotates = false;
  TimeZone zone;
  // Called for each new path. Throws if that must not be written.
  std::function<void(const std::string& path)> check;
  size_t writer_memory = 0;  // that each file's writer may hold
  std::string temp_dir;
  OnRotated on_rotated;
};

// One result in a file for each substream. Its buffers and its list of files are charged to `budget`, and
// the rows of the files that do not fit wait on disk.
std::unique_ptr<SinkDestination> open_keyed_sink(KeyedPath path, const OutputFileOptions& options,
                                                 WriterFactory make_writer, Budget& budget, Report& report);

}  // namespace tq
