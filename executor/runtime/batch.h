// What flows along an edge of the graph.
//
// Every edge is sorted by stamp. A batch holds rows and, between them, marks: the closing of windows, and holds. All
// that it points to is borrowed until push() returns.
//
// What an operator emits, stamps included, depends only on the rows and marks that it gets and on the last advance of
// each epoch. How they are batched, and the other advances, only decide how soon it does. That is why threads and
// spilling change no result.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "base/saturate.h"
#include "plan/expr.h"

namespace tq {

constexpr uint64_t kLastOrdinal = ~uint64_t{0};

// A moment of the run. A row that a timer releases has its deadline as its clock, and 0 as its ordinal.
struct Stamp {
  uint64_t epoch = 0;  // the number of clock restarts so far
  int64_t clock = kLongAgo;
  uint64_t ordinal = 0;  // the packet's number

  static constexpr Stamp end() { return {~uint64_t{0}, kForever, kLastOrdinal}; }
  bool is_end() const { return epoch == end().epoch; }
  auto operator<=>(const Stamp&) const = default;
};

// Where an event belongs among those of one stamp, once an operator's work is split and must be merged again.
struct Sequence {
  // The cause of what is emitted because an epoch, or the input, ends.
  static constexpr uint64_t kEnd = ~uint64_t{0};
  // The rank of a mark of the input, which is passed on after whatever it causes.
  static constexpr uint64_t kLast = ~uint64_t{0};

  uint64_t cause = 0;  // the number of the input event that led to it; 0 for a timer
  uint64_t rank = 0;   // the number of the first record of its group
  auto operator<=>(const Sequence&) const = default;
};

struct Mark {
  enum class Kind : uint8_t {
    Close,  // no more rows of window `value` follow
    Hold,   // the oldest window that is still open began at the clock `value`; kForever if none is open
  };

  Kind kind = Kind::Close;
  uint32_t before = 0;  // it comes before this row and those after it
  Expr tag = nullptr;
  int64_t value = 0;
  int64_t ts = 0;  // of the window that closes
  Stamp stamp;
  Sequence sequence;

  bool closes(Expr window) const { return kind == Kind::Close && tag == window; }
};

// The rows at which a window id changes within a batch.
struct WindowRuns {
  const void* ids = nullptr;  // the cells of that column
  std::vector<Row> starts;
};

class KeyBatch;

struct Batch {
  std::span<const Column> columns;  // may be missing if there are no rows
  Rows rows;
  std::span<const Mark> marks;
  uint64_t epoch = 0;
  const int64_t* clocks = nullptr;  // by row; both may be all zero if nothing in the graph reads them
  const uint64_t* ordinals = nullptr;
  const Sequence* sequences = nullptr;  // by row; null unless the operator's work is divided
  const KeyBatch* keys = nullptr;       // by row, if the receiver asked for keys
  const WindowRuns* runs = nullptr;     // if known
  const uint64_t* shares = nullptr;     // by row, on the way into a division: the hash of its keys
  Bytes block;  // if known: the input's own bytes, which last until every stage has had the chunk

  Stamp stamp(Row row) const { return {epoch, clocks[row], ordinals[row]}; }
  Sequence sequence(Row row) const { return sequences ? sequences[row] : Sequence(); }
  bool empty() const { return rows.empty() && marks.empty(); }
  // Removes and returns the first `count` rows, of which there is at least one, and the marks before the last of them.
  Batch take_front(size_t count) {
    Batch front = *this;
    front.rows = rows.first(count);
    front.marks = {marks.begin(), std::ranges::upper_bound(marks, front.rows.back(), {}, &Mark::before)};
    rows = rows.subspan(count);
    marks = marks.subspan(front.marks.size());
    return front;
  }
};

class Receiver {
 public:
  virtual ~Receiver() = default;
  virtual void push(const Batch& batch) = 0;
  // Nothing earlier than `stamp` follows. A new epoch is announced here before its first batch, and after an advance to
  // the last stamp of the old one. Stamp::end() ends the input, and is the last call.
  virtual void advance(Stamp stamp) = 0;
};

// Calls `on_rows(rows)` and `on_mark(mark)` in the order of the stream.
template <class OnRows, class OnMark>
void in_stream_order(const Batch& batch, OnRows on_rows, OnMark on_mark) {
  Rows rest = batch.rows;
  for (const Mark& mark : batch.marks) {
    size_t count = 0;
    while (count < rest.size() && rest[count] < mark.before) ++count;
    if (count) on_rows(rest.first(count));
    rest = rest.subspan(count);
    on_mark(mark);
  }
  if (!rest.empty()) on_rows(rest);
}

}  // namespace tq
