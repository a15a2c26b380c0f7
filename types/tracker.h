// The registry of trackers: what follows packets by a key, such as their connection or their datagram.
//
// A tracker says what happens to the state of one key. The executor finds that state, runs the timers, and spills,
// evicts or drops keys as the run's policy says. So a tracker keeps all that it knows in its states and its heap, and
// what it gives for a key depends only on that key's packets and the clock.
#pragma once

#include <functional>
#include <memory>

#include "base/arena.h"
#include "base/heap.h"
#include "base/report.h"
#include "base/saturate.h"
#include "types/column.h"

namespace tq {

struct ApplicationProtocol;
class KeyLog;
// Protocols that a query declares. Each takes the place of a registered one of its name.
using DeclaredProtocols = std::vector<std::shared_ptr<const ApplicationProtocol>>;

// Where a tracker puts what it finds. The cells of a record start as null.
class TrackerOutput {
 public:
  virtual ~TrackerOutput() = default;

  // These two are for a tracker that gives records. A record has the other columns of the row that is being added, or
  // else of one that was saved.
  virtual Row add_record(std::optional<Bytes> saved_row = std::nullopt) = 0;
  virtual void save_row(std::pmr::string& into) = 0;

  bool wants(size_t output) const { return columns[output] != nullptr; }
  template <class T>
  void set(size_t output, Row row, const T& cell) {
    if (columns[output]) columns[output]->set(row, cell);
  }
  template <class T>
  void set(size_t output, Row row, const std::optional<T>& cell) {
    if (cell) set(output, row, *cell);
  }

  std::vector<ColumnBuffer*> columns;  // one for each of the kind's outputs; null if nothing reads it
  Arena* arena = nullptr;              // for the bytes of the latest record
};

// One row of a batch. The first argument is the packet.
struct TrackerInput {
  std::span<const Column> args;
  Row row = 0;
  int64_t clock = 0;

  const Packet& packet() const { return args[0].as<Packet>()[row]; }
};

class Tracker {
 public:
  // As a deadline: the state holds nothing, and needs no end().
  static constexpr int64_t kEmpty = kLongAgo;

  virtual ~Tracker() = default;
  // A state starts as so many zero bytes, aligned to 8.
  virtual size_t state_size() const = 0;
  // Returns the state's deadline, which is later than the clock. A tracker that gives fields or packets writes them to
  // the input's row; a row whose packet stays null is dropped.
  virtual int64_t add(void* state, const TrackerInput& input) = 0;
  // Starts to fetch what the state points to, a few packets before add() reads it.
  virtual void fetch(const void* /*state*/) const {}
  // The clock has reached the deadline. Returns the next one.
  virtual int64_t expire(void* state, int64_t /*clock*/) { return end(state), kEmpty; }
  // No more packets come. Reports what is unfinished, and frees all that the state holds.
  virtual void end(void* state) = 0;
  // These two are for a tracker that saves rows: the clock at the oldest one, and the giving of all their records.
  virtual int64_t waiting_since(const void* /*state*/) const { return kForever; }
  virtual int64_t stop_waiting(void* /*state*/, int64_t deadline) { return deadline; }
};

struct TrackerSetup {
  Heap& heap;
  Report& report;
  TrackerOutput& output;
  std::span<const std::string> protocols;  // to which the operator is limited; empty for all
  std::span<const std::shared_ptr<const ApplicationProtocol>> declared;
  KeyLog* keys = nullptr;
  const void* identity = nullptr;  // the same for the trackers that replay what this one spills
};

struct TrackerKind {
  enum class Gives : uint8_t {
    Fields,   // of each packet. Each output is also a function of the language, whose arguments are the tracker's
    Packets,  // at most one for each, as the first output
    Records,  // any number for each, with a packet as the first output
  };
  struct Output {
    std::string name;
    Type type = nullptr;
    unsigned bits = 64;
    // It stands for the field of the same name only if no operator before this one can have dropped a packet.
    bool needs_all_packets = false;
  };

  std::string name;  // of its operator, unless it starts with `_`
  std::string key;   // a function of the packet; if empty, the key is the second argument
  Gives gives = Gives::Fields;
  std::vector<Output> outputs;
  std::function<std::unique_ptr<Tracker>(const TrackerSetup&)> make;
  std::string follows;           // a kind that its operator applies first
  bool starts_anew = false;      // fields that depend on other packets are computed over those that it gives
  bool key_tells_hosts = true;   // all the packets of a key are between the same two hosts
  bool passes_key_zero = false;  // its key is an int, and it gives a packet whose key is 0 as it is
  bool is_timed = false;       // the clock decides what it gives, and not only when it forgets, so packets can be late
  bool saves_rows = false;     // so its records can come later than their packets
  bool ignores_parts = false;  // an input may be split anywhere, as what that cuts is little and is counted
  bool parses_messages = false;      // it reads payloads, and its operator can be limited to some protocols
  std::string entry = "connection";  // what a state stands for, in `explain`
  int64_t lifetime = 0;              // of a typical state
  // If not 0, it gives records only as a packet comes, and no more than this, which is at most kMostForAPacket.
  size_t most_for_a_packet = 0;
  static constexpr size_t kMostForAPacket = 1 << 14;
};

bool register_tracker(TrackerKind kind);
const TrackerKind* find_tracker(std::string_view name);
// The kind that gives a field of this name; null if there is none.
const TrackerKind* find_tracker_of_field(std::string_view name);

}  // namespace tq
