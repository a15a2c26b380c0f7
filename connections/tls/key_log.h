// Finds the secrets of TLS sessions in key logs, of the form that NSS began: the run's own, and those in pcapng files.
//
// The index holds only where each line is, in 8 bytes, and a secret is read from its place when it is asked for. So the
// index may be paged to disk. No message quotes a line. Thread-safe.
#pragma once

#include <memory>
#include <vector>

#include "base/heap.h"
#include "base/report.h"
#include "connections/tls/key_source.h"
#include "types/packet.h"

namespace tq {

enum class KeyLabel : uint8_t { Master, Early, ClientHandshake, ServerHandshake, ClientTraffic, ServerTraffic };
using TlsRandom = std::array<uint8_t, 32>;

class KeyLog {
 public:
  KeyLog(KeySource& source, Budget& budget, Report& report)
      : source(source), report_(report), heap_(budget, "the index of the key log") {}

  // An operator calls it before any find(). Throws RunError if the file has lines, but none of a key log.
  void add_reader();
  bool may_have_keys(const Origin& origin) const { return !source.path.empty() || origin.secrets_before; }
  // Empty if there is none. Of pcapng's secrets, only those count that come before packets of this origin.
  std::string find(KeyLabel label, const TlsRandom& client_random, const Origin& origin);
  // Only the first is shown.
  void warn_of_unknown_cipher(const std::string& name);

  KeySource& source;

 private:
  // A place is an offset into the file or, from kFirstText on, into all the texts one after another.
  static constexpr uint64_t kFirstText = uint64_t{1} << 39;

  struct Text {
    uint64_t place;
    std::string_view lines;
    const Secrets* secrets;  // null for the run's own
    size_t block;
  };
  struct Chunk;
  struct Lines {
    std::string name;
    uint64_t count = 0;
    uint64_t good = 0;
    uint64_t bad = 0;
    std::string first_bad;  // their numbers
  };

  // Returns the size of the lines that have their ends.
  size_t add_lines(std::string_view text, uint64_t place, bool is_whole, Lines& lines);
  void add_text(Text text, Lines& lines);
  void warn_of_bad(Lines& lines);
  // Returns whether there was anything new.
  bool read_file();
  void read_blocks(const Origin& origin);
  std::string look_up(KeyLabel label, const TlsRandom& client_random, const Origin& origin) const;

  Report& report_;
  std::mutex mutex_;
  Heap heap_;
  std::vector<Chunk*> buckets_;
  std::vector<Text> texts_;
  std::map<std::shared_ptr<const Secrets>, size_t> blocks_read_;
  Lines own_lines_;
  uint64_t file_read_ = 0;  // up to the end of a line
  uint64_t file_size_ = 0;
  std::atomic<bool> has_warned_ = false;
};

}  // namespace tq
