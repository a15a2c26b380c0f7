// decap: replaces a tunnelled packet by the one inside, in place.
#include "protocols/decode/layers.h"
#include "protocols/derived_packets.h"
#include "protocols/tunnels/tunnels.h"
#include "types/rewriter.h"

namespace tq {
namespace {

class Decap final : public Rewriter {
 public:
  explicit Decap(Report& report) : report_(report) {}

  size_t rewrite(const Packet* in, Rows rows, Packet* out, Row* kept) override {
    for (const Row row : rows) {
      out[row] = inside(in[row]);
      *kept++ = row;
    }
    return rows.size();
  }
  void finish() override {}

 private:
  Packet inside(const Packet& outer) {
    const std::optional<InnerFrame> inner = find_inner_frame(outer);
    if (!inner) return outer;
    const int64_t start = outer.layers.transport + static_cast<int64_t>(inner->offset);
    const int64_t end = std::min<int64_t>(outer.layers.network + ip_length(outer), std::max(outer.len, outer.caplen));
    if (end <= start) return outer;
    if (outer.layers.flags & kIsFragment) report_.count_incomplete(outer.number);
    return derive_packet(outer, derived_.relinked(outer.origin, inner->link_type), through_ip(outer).from(start),
                         end - start);
  }

  Report& report_;
  DerivedPackets derived_;
};

const bool kDecapRegistered = register_rewriter({
    "decap",
    "Replaces a tunnelled packet by the one inside: GRE, ERSPAN, VXLAN, Geneve, GTP-U or IP in IP",
    [](Heap&, size_t, Report& report) { return std::make_unique<Decap>(report); },
    /*keeps_state=*/false,
});

}  // namespace
}  // namespace tq
