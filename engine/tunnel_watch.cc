#include "engine/tunnel_watch.h"

#include "base/hash.h"
#include "protocols/tunnels/tunnels.h"

namespace tq {
namespace {

class WatchedLane final : public Lane {
 public:
  WatchedLane(std::unique_ptr<Lane> lane, TunnelWatch::Counts& counts) : lane_(std::move(lane)), counts_(counts) {}

  std::optional<Chunk> next() override {
    std::optional<Chunk> chunk = lane_->next();
    if (chunk && !chunk->packets.empty()) sample(*chunk);
    return chunk;
  }
  void release() override { lane_->release(); }
  void allow_lists() override { lane_->allow_lists(); }

 private:
  // The first chunks are looked at closely, as they may be all that there is.
  void sample(const Chunk& chunk) {
    const size_t count = chunk.packets.size();
    const size_t samples = std::min<size_t>(count, chunk.sequence < 8 ? 512 : 2);
    size_t tunnelled = 0;
    for (size_t i = 0; i < samples; ++i) {
      const size_t at = samples == count ? i : hash_word(i, chunk.sequence) % count;
      Packet packet;
      chunk.list ? chunk.list->write_packet(at, packet) : void(packet = chunk.packets[at]);
      decode_layers({&packet, 1});
      tunnelled += find_inner_frame(packet).has_value();
    }
    counts_.all += count;
    counts_.tunnelled += tunnelled * count / samples;
  }

  std::unique_ptr<Lane> lane_;
  TunnelWatch::Counts& counts_;
};

}  // namespace

bool reads_outer_endpoints(const Graph& graph) {
  bool found = false;
  for (const auto& node : graph.nodes) {
    if (const auto* rewrite = node->as<RewriteSpec>(); rewrite && rewrite->kind->name == "decap") return false;
    // A tracker's key is its own affair.
    for (size_t port = 0; port < node->inputs.size() && !node->is<TrackSpec>(); ++port) {
      node->for_each_read(port, [&found](Expr read) {
        visit_parts(read, [&found](Expr part) {
          const Kind kind = part->type->kind;
          found |=
              !part->args.empty() && (kind == Kind::Addr || kind == Kind::Flow || part->spelling.ends_with("port"));
          return !found;
        });
      });
    }
  }
  return found;
}

std::unique_ptr<Lane> TunnelWatch::open_lane() { return std::make_unique<WatchedLane>(source_.open_lane(), counts_); }

}  // namespace tq
