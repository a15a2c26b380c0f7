// The registry of operators that replace packets by others: decap, defrag and reassemble.
#pragma once

#include <functional>
#include <memory>

#include "base/heap.h"
#include "base/report.h"
#include "types/column.h"

namespace tq {

class Rewriter {
 public:
  virtual ~Rewriter() = default;
  // Writes to `kept` the rows that give a packet, and that packet, with its layers decoded, to `out[row]`. Returns how
  // many there are. Their bytes stay valid until the next call. State expires by the packets' own times.
  virtual size_t rewrite(const Packet* in, Rows rows, Packet* out, Row* kept) = 0;
  // Called before rewrite() if the plan gives the operator more arguments than the packet, with those.
  virtual void take_arguments(std::span<const Column> /*columns*/) {}
  // At the end of input: reports what was never completed.
  virtual void finish() = 0;
};

struct RewriterKind {
  std::string name;
  std::string help;
  // A rewriter keeps its state in `heap`, and gives up the oldest, with a report, to stay under `allowance` bytes.
  std::function<std::unique_ptr<Rewriter>(Heap& heap, size_t allowance, Report& report)> make;
  bool keeps_state = true;   // if not, each packet is rewritten by itself
  bool keeps_hosts = false;  // each packet that it gives is between the same two hosts as the one that it took
};

bool register_rewriter(RewriterKind kind);
const RewriterKind* find_rewriter(std::string_view name);

}  // namespace tq
