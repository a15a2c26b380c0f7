// decap: replaces a tunnelled packet by the one inside, in place.
#include "protocols/decode/framing.h"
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
    derived_.start_batch();
    for (const Row row : rows) {
      const bool is_declared = !declared_.empty() && !declared_[0].nulls[row] && !declared_[1].nulls[row];
      out[row] = is_declared ? declared_inside(in[row], declared_[0].as<Bytes>()[row], declared_[1].as<int64_t>()[row])
                             : inside(in[row]);
      *kept++ = row;
    }
    return rows.size();
  }
  // The bytes at which a declared type says that an inner packet starts, and its link type.
  void take_arguments(std::span<const Column> columns) override { declared_ = columns; }
  void finish() override {}

 private:
  uint8_t* copy_of(Bytes bytes) {
    return static_cast<uint8_t*>(std::memcpy(derived_.allocate(bytes.size), bytes.data, bytes.size));
  }

  Packet declared_inside(const Packet& outer, Bytes inner, int64_t link_type) {
    if (inner.empty() || link_type < 0 || link_type > 0xffff) return outer;
    // Bytes that run to the end of the capture go on as far as the outer packet did.
    const Bytes captured = outer.bytes();
    const size_t cut_off =
        inner.data + inner.size == captured.data + captured.size ? std::max(outer.len, outer.caplen) - outer.caplen : 0;
    if (inner.data < captured.data || inner.data + inner.size > captured.data + captured.size)
      inner.data = copy_of(inner);
    return derive_packet(outer, derived_.relinked(outer.origin, link_type), inner, inner.size + cut_off);
  }

  Packet inside(const Packet& outer) {
    if (const Bytes header = outer.layers.flags & kHasIp ? Bytes() : find_unframed(outer, kNshEtherType);
        !header.empty()) {
      const std::optional<InnerFrame> inner = inside_nsh(header, 0);
      return inner ? declared_inside(outer, header.from(inner->offset), inner->link_type) : outer;
    }
    const std::optional<InnerFrame> inner = find_inner_frame(outer);
    if (!inner) return outer;
    const int64_t start = outer.layers.transport + static_cast<int64_t>(inner->offset);
    const int64_t end = std::min<int64_t>(outer.layers.network + ip_length(outer), std::max(outer.len, outer.caplen));
    if (end <= start) return outer;
    if (outer.layers.flags & kIsFragment) report_.count_incomplete(outer.number);
    Bytes bytes = through_ip(outer).from(start);
    if (inner->is_swapped) {
      uint8_t* mended = copy_of(bytes);
      std::swap(mended[0], mended[1]);
      bytes.data = mended;
    }
    return derive_packet(outer, derived_.relinked(outer.origin, inner->link_type), bytes, end - start);
  }

  Report& report_;
  DerivedPackets derived_;
  std::span<const Column> declared_;
};

const bool kDecapRegistered = register_rewriter({
    "decap",
    "Replaces a tunnelled packet by the one inside: GRE, VXLAN, IP in IP and the like",
    [](Heap&, size_t, Report& report) { return std::make_unique<Decap>(report); },
    /*keeps_state=*/false,
});

}  // namespace
}  // namespace tq
