// Notices when a query reads the addresses of tunnels, where its user probably wants those of the packets inside.
#pragma once

#include "capture/packet_source.h"
#include "plan/graph.h"

namespace tq {

// Whether the graph reads addresses or ports, and opens no tunnel.
bool reads_outer_endpoints(const Graph& graph);

// Passes a source's chunks on, and looks at a few packets of each.
class TunnelWatch final : public Source {
 public:
  // The estimates that it keeps. Safe from any thread.
  struct Counts {
    std::atomic<uint64_t> all = 0;
    std::atomic<uint64_t> tunnelled = 0;
    bool are_mostly_tunnelled() const { return 2 * tunnelled > all; }
  };

  TunnelWatch(Source& source, Counts& counts) : source_(source), counts_(counts) {}

  std::unique_ptr<Lane> open_lane() override;
  void stop() override { source_.stop(); }

 private:
  Source& source_;
  Counts& counts_;
};

}  // namespace tq
