// Partial states. The input is a byte that chooses a line of merges.txt, then the summary and runs of a part, then its
// rows. They are given the checksums, the fingerprint and the compression that a part must have.
#include "base/hash.h"
#include "engine/compiled.h"
#include "engine/part_file.h"
#include "tests/fuzz/support.h"

namespace tq::fuzz {
namespace {

std::vector<Query> compile_merges() {
  const std::string lines = read_file("merges.txt");
  std::vector<Query> queries;
  for (const std::string_view line : split(lines, "\n")) queries.push_back(compile_text(line, {.loads_states = true}));
  return queries;
}

std::string part_of(std::string trailer, std::string_view rows, uint64_t fingerprint) {
  std::string part(kPartMagic);
  const auto append = [&part](auto value) { part.append(reinterpret_cast<const char*>(&value), sizeof value); };
  const std::string_view frame = compress_frame(rows, -5);
  append(kPartVersion);
  append(static_cast<uint32_t>(frame.size()));
  part += frame;
  store(&trailer[sizeof(PartLeaf)], fingerprint);
  part += trailer;
  append(hash_bytes(Bytes::of(trailer), 0));
  return part;
}

void merge_parts(std::string_view input) {
  static const std::vector<Query> queries = compile_merges();
  constexpr size_t kTrailerSize = sizeof(PartLeaf) + sizeof(PartSummary);
  const uint8_t choice = take_byte(input);
  if (input.size() < kTrailerSize) return;
  const Query& query = queries[(choice & 0x7f) % queries.size()];
  const MemoryFile part(part_of(std::string(input.substr(0, kTrailerSize)), input.substr(kTrailerSize),
                                query.compiled().fingerprint.value()));
  run_query(query, {.inputs = {part.path()}, .spill_after = choice & 0x80 ? 2U : 0U}, Format::Json);
}

const bool has_partial_target = add_target("partial", merge_parts);

}  // namespace
}  // namespace tq::fuzz
