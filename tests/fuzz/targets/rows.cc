// Files of rows: CSV, JSON lines, Zeek's logs and Arrow.
#include "records/stream/row_schema.h"
#include "tests/fuzz/support.h"

namespace tq::fuzz {
namespace {

// The cells of every row, or nothing if the file is refused, is damaged or has very many.
std::optional<std::string> read_cells(const std::shared_ptr<const RowSchema>& schema, std::string_view input,
                                      size_t block_size) {
  constexpr size_t kMostBytes = 1 << 20;
  const Origin origin{.link_type = kLinkRawRecord, .row_input = 1};
  Report report;
  report.warn = [](const std::string&) {};
  std::vector<std::pair<Kernel, ColumnBuffer>> columns;
  for (size_t i = 0; i < schema->columns.size(); ++i)
    columns.emplace_back(row_cell_kernel(schema, i, origin.row_input), ColumnBuffer(schema->columns[i].type, 1));
  std::string cells;
  const auto add_row = [&](Bytes record, int64_t ts) {
    if (cells.size() > kMostBytes) throw RunError("enough rows");
    cells += std::to_string(ts);
    Packet packet;
    packet.set(record.data, record.size, 0, ts, &origin, 1);
    const Column argument{type_of(Kind::Packet), &packet};
    Arena arena;
    for (auto& [kernel, out] : columns) {
      kernel({{&argument, 1}, first_rows(1), arena, report}, out);
      append_cell(out.view(), 0, cells);
    }
  };
  try {
    const std::unique_ptr<RowDecoder> decoder = make_row_decoder(*schema, "input", report);
    for (bool is_last = false; !is_last; input.remove_prefix(std::min(block_size, input.size()))) {
      is_last = input.empty();
      const std::string block(input.substr(0, block_size));
      decoder->add(Bytes::of(block), false);
      for (bool has_more = true; has_more;) {
        has_more = decoder->read(add_row);
        if (decoder->is_foreign || !decoder->damage.empty()) return {};
      }
    }
  } catch (const RunError&) {
    return {};
  }
  return cells;
}

void query_rows(std::string_view input) {
  const MemoryFile file(input);
  const RunOptions options{.inputs = {file.path()}};
  const uint64_t hash = run_query(compile_text("packets", {.inputs = options.inputs}), options, Format::Json);
  const Query unoptimized = compile_text("packets", {.optimizes = false, .inputs = options.inputs});
  require(hash == run_query(unoptimized, options), "the optimizer changes no result");
}

void read_rows(std::string_view input) {
  if (!may_hold_rows(input)) return;
  std::optional sample = RowSample{"input", std::string(input), true};
  std::optional<RowSchema> found = find_row_schema([&] { return std::exchange(sample, {}); }, {}, {});
  if (!found) return;
  for (size_t i = 0; i < found->columns.size(); ++i) found->use(i);
  const auto schema = std::make_shared<const RowSchema>(std::move(*found));
  const auto whole = read_cells(schema, input, input.size());
  const auto in_pieces = read_cells(schema, input, 61);
  require(!whole || !in_pieces || whole == in_pieces, "the rows do not depend on where blocks end");
  if (is_one_in(64, input)) query_rows(input);
}

const bool has_row_target = add_target("rows", read_rows);

}  // namespace
}  // namespace tq::fuzz
