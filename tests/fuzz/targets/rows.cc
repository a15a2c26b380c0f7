// Files of rows: CSV, JSON lines, Zeek's logs and Arrow.
#include "tests/fuzz/support.h"

namespace tq::fuzz {
namespace {

void read_rows(std::string_view input) {
  const MemoryFile file(input);
  const RunOptions options{.inputs = {file.path()}};
  const uint64_t hash = run_query(compile_text("packets", {.inputs = options.inputs}), options, Format::Json);
  const Query unoptimized = compile_text("packets", {.optimizes = false, .inputs = options.inputs});
  require(hash == run_query(unoptimized, options), "the optimizer changes no result");
}

const bool has_row_target = add_target("rows", read_rows);

}  // namespace
}  // namespace tq::fuzz
