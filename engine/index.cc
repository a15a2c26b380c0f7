// `tq index` and `tq pack`.
#include "capture/formats/foreign_file.h"
#include "capture/index/build.h"
#include "engine/compiled.h"
#include "engine/index_keys.h"
#include "engine/memory_plan.h"
#include "engine/option_values.h"
#include "engine/protected_files.h"

namespace tq {

bool make_index(const IndexRequest& request) {
  const bool packs = !request.packed_file.empty();
  // A packed file's frames are the least that can be passed over.
  IndexOptions options{.every = size_option("--every", !request.every.empty() ? request.every
                                                       : packs                ? "1MiB"
                                                                              : "4MiB")};
  std::optional<Query> typed;
  if (!request.record_type.empty()) {
    typed.emplace(QueryOptions{.record_type = request.record_type});
    options.records = &typed->compiled().outline().input.records.value();
  }
  Budget budget(plan_memory({}).budget);
  Report report;
  if (request.warn) report.warn = request.warn;
  StopSignal stop;
  const SourceContext context{budget, report, stop};
  const std::unique_ptr<KeyFinder> keys = make_key_finder(budget);
  if (!options.records) options.keys = keys.get();

  const std::vector<InputPath> inputs = expand_input_paths(request.inputs, request.warn);
  if (packs) {
    if (inputs.size() != 1)
      throw UsageError("`tq pack` takes one file\nhint: to merge several: tq -r FILES -w - | tq pack - -o OUT");
    ProtectedFiles protected_files;
    protected_files.add(inputs[0].path);
    protected_files.check(request.packed_file);
    write_packed(inputs[0].path, request.packed_file, options, context);
    return !report.input_incomplete;
  }
  for (const InputPath& input : inputs) {
    try {
      write_index(input.path, options, context);
    } catch (const ForeignFileError& error) {
      if (!input.is_in_folder) throw;
      report.warn(error.as_skipped());
    }
  }
  return !report.input_incomplete;
}

}  // namespace tq
