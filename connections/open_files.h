// The files that are under way in the connections of `messages(file)`: decodes, types and hashes them as their bytes
// pass, and gives a record for each. That has the headers of the file's first packet.
#pragma once

#include "connections/requests.h"
#include "protocols/application/files/carried_file.h"
#include "types/tracker.h"

namespace tq {

// What only the tracker knows of the connection that is being worked on.
class FileOwner {
 public:
  virtual const PendingRequest* request_of(Side asker, uint64_t pair) const = 0;
  // Of the packet whose bytes are being read.
  virtual int64_t packet_time() const = 0;
  // Fills in the outputs that every message has.
  virtual void describe_file(Row row, const Packet& first, Side sender, bool is_decrypted,
                             const PendingRequest* request) = 0;

 protected:
  ~FileOwner() = default;
};

class OpenFiles {
  class File;

 public:
  // Those of one connection, the oldest first. It starts as zeros.
  struct List {
    File* first;
    File* last;
    uint64_t opened;
  };

  static std::vector<TrackerKind::Output> outputs();
  // The tracker has those outputs from `first_output` on.
  OpenFiles(const TrackerSetup& setup, size_t first_output, FileOwner& owner);

  CarriedFile* open(List& list, const FileStart& start, Side sender, const Carrier& first);
  static int64_t waiting_since(const List& list);
  // Gives their records now. Their parsers may go on, in vain.
  static void give_up_all(List& list);
  static void close_all(List& list);

 private:
  Heap& heap_;
  TrackerOutput& output_;
  FileOwner& owner_;
  const size_t first_output_;
  const bool gives_pieces_;
};

}  // namespace tq
