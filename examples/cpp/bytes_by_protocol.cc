// Runs a query from C++, and reads its rows as Arrow arrays. Usage: bytes_by_protocol CAPTURE...
#include <engine/tq.h>

#include <cinttypes>
#include <cstdio>

namespace {

void print_batch(const std::string& /*result*/, ArrowSchema schema, ArrowArray batch) {
  const auto* protocols = static_cast<const int64_t*>(batch.children[0]->buffers[1]);
  const auto* bytes = static_cast<const int64_t*>(batch.children[1]->buffers[1]);
  for (int64_t row = 0; row < batch.length; ++row) {
    std::printf("protocol %" PRId64 ": %" PRId64 " bytes\n", protocols[row], bytes[row]);
  }
  batch.release(&batch);
  schema.release(&schema);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const auto text = tq::QuerySource::of_text("where proto is not null | agg sum(len) by number = int(proto)");
    tq::Run run(tq::Query({.sources = {text}}), {.inputs = {argv + 1, argv + argc}, .on_batch = print_batch});
    run.execute();
    if (run.report().is_incomplete()) std::fputs(run.report().to_text().c_str(), stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
