#include "engine/row_inputs.h"

#include "capture/input_start.h"
#include "records/stream/format_reader.h"

namespace tq {

std::optional<RowSchema> find_rows_in(const std::vector<std::string>& paths, const RowDeclarations& declared,
                                      const TimeZone& zone, PeekedStreams& peeked, const StopSignal* stop) {
  constexpr size_t kMostSampledFiles = 32;
  std::vector<InputPath> inputs = expand_input_paths(paths);
  const StopSignal never;
  const StopSignal& signal = stop ? *stop : never;
  std::vector<InputPath*> candidates;
  for (InputPath& input : inputs) {
    if (input.is_stream && !stop) return std::nullopt;
    if (input.is_stream) input.peeked = peeked.try_emplace(input.path, std::make_shared<PeekedStream>()).first->second;
    InputStart start(input, signal);
    const std::string& text = start.read(kBytesToTellRows);
    if (may_hold_rows(text) || (text.empty() && inputs.size() == 1 && !input.is_stream)) {
      if (candidates.size() < kMostSampledFiles) candidates.push_back(&input);
    } else if (!text.empty()) {
      return std::nullopt;
    }
  }
  size_t next = 0;
  const auto sample = [&]() -> std::optional<RowSample> {
    if (next == candidates.size()) return std::nullopt;
    InputStart start(*candidates[next++], signal);
    std::string text = start.read(kBytesToTellRows);
    // Remarks may hide the format from the first look.
    for (size_t size = 0; useful_sample_size(text) > size;) {
      size = useful_sample_size(text);
      text = start.read(size / (next == 1 ? 1 : 8), is_enough_sample);
    }
    return RowSample{start.name(), std::move(text), start.is_whole()};
  };
  return find_row_schema(sample, declared, zone);
}

}  // namespace tq
