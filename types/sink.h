// Where results go: the contract between the executor and the writers of rows and packets.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "types/column.h"
#include "types/value.h"

namespace tq {

// What a number measures, for formats that show units.
enum class Unit : uint8_t { None, Bytes, BitRate, TcpFlags, EtherType };
constexpr bool is_measure(Unit unit) { return unit == Unit::Bytes || unit == Unit::BitRate; }

// How a value is shown to people.
struct Look {
  Unit unit = Unit::None;
  Value bin_width;        // if not null, each value is the start of a bin
  bool is_level = false;  // it holds until the next value, as a running total does
};

struct Field {
  std::string name;
  Type type = nullptr;
  Look look;
};
using Schema = std::vector<Field>;

// What a result is, for the formats that people read.
struct View {
  enum class Kind : uint8_t {
    Rows,
    PacketList,     // its last column is a summary, which must stay in sight
    Text,           // its one column is printed as it is
    Conversations,  // see output/follow_writer.cc
  };
  Kind kind = Kind::Rows;
  bool is_windowed = false;  // its times are the starts of windows
  int64_t fitted_step = 0;   // if not 0, its windows have this size, and are merged where they are too many to read
};

class ByteWriter;
class ResultWriter;

// One thread at a time calls any of a run's sinks.
class Sink {
 public:
  virtual ~Sink() = default;
  // The columns are borrowed until the call returns.
  virtual void write(std::span<const Column> columns, Rows rows) = 0;
  // If each row's text depends on that row alone: a writer of that text, for use on any one thread.
  virtual std::unique_ptr<ResultWriter> row_writer(ByteWriter& /*out*/) const;
  // Takes what such a writer made, in place of the rows.
  virtual void write_printed(std::string_view /*text*/) {}
  // For a path with keys under a window: no more rows of this window follow, so its files can be completed.
  virtual void close_window(int64_t /*window_id*/) {}
  // The rows that follow replace those since the last call: a preview of a result that is still being aggregated.
  virtual void begin_preview() {}
  // Hands what has been written to its reader.
  virtual void flush() {}
  // Whether its reader has left. The run ends early once no sink wants more.
  virtual bool is_abandoned() const { return false; }
};

}  // namespace tq
