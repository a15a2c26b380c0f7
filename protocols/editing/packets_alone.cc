// Takes the rows of sources out of a run's records, and numbers the packets as if there had been none.
#include "protocols/declare.h"
#include "types/rewriter.h"

namespace tq {
namespace {

class PacketsAlone final : public Rewriter {
 public:
  size_t rewrite(const Packet* in, Rows rows, Packet* out, Row* kept) override {
    size_t count = 0;
    for (const Row row : rows) {
      rows_ += in[row].origin->row_input != 0;
      if (in[row].origin->row_input) continue;
      out[row] = in[row];
      out[row].number = in[row].number - rows_;
      kept[count++] = row;
    }
    return count;
  }
  void finish() override {}

 private:
  uint64_t rows_ = 0;
};

const bool kPacketsAloneDefined[] = {
    register_rewriter({"_packets_alone", "", [](Heap&, size_t, Report&) { return std::make_unique<PacketsAlone>(); }}),
    define_packet_field(
        "_row_input", kInt, [](const Packet& p) { return p.origin->row_input; }, 32, 1, Reach::Record),
};

}  // namespace
}  // namespace tq
