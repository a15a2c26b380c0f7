// Inputs as pieces that can be run apart.
#include "capture/file_reader.h"
#include "capture/input_paths.h"
#include "engine/memory_plan.h"
#include "engine/tq.h"

namespace tq {

std::vector<Piece> list_pieces(const std::vector<std::string>& inputs, uint64_t size) {
  Budget budget(plan_memory({}).budget);
  InputMemory input_memory(budget);
  Report report;
  const StopSignal stop;
  std::vector<Piece> pieces;
  for (const InputPath& input : expand_input_paths(inputs)) {
    if (input.is_stream) throw UsageError(input.path + ": a pipe cannot be shared out");
    pieces.push_back({.path = input.path, .is_in_folder = input.is_in_folder});
    if (input.size <= size) continue;
    const auto file = std::make_shared<InputFile>(input.path, report, stop);
    const std::shared_ptr<Blocks> blocks = open_blocks(file, {}, input_memory, report);
    const auto index = CaptureIndex::find(*file, *blocks, {}, report);
    if (!index || !blocks->end_of_block(0)) continue;
    for (const int64_t time : index->clean_cuts(size)) {
      pieces.back().to = time;
      pieces.push_back({.path = input.path, .from = time});
    }
  }
  return pieces;
}

}  // namespace tq
