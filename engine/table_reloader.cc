#include "engine/table_reloader.h"

#include <fmt/core.h>
#include <malloc.h>
#include <sys/stat.h>

#include "plan/graph.h"

namespace tq {
namespace {

// The text of a column, and its entry in the index of a join.
size_t memory_to_join(const LookupTable& table) {
  constexpr size_t kBytesOfAnEntry = 128;
  size_t size = table.columns[0].cells.size() * kBytesOfAnEntry;
  for (const LookupTable::Column& column : table.columns) size += column.cells.memory();
  return size;
}

// Thrown where a column has come to be of a type that its test does not take.
struct OtherType : UsageError {
  using UsageError::UsageError;
};

}  // namespace

TableReloader::TableReloader(const Query::Compiled& query, const RunOptions& options, Budget& budget, Report& report,
                             ReloadCounts& counts)
    : query_(query), options_(options), budget_(budget), report_(report), counts_(counts) {
  for (const auto& node : query.graph->nodes) {
    if (const auto* spec = node->as<TableSpec>()) sources_[{spec->table->path, false}] = {spec->table, true};
  }
  for (const auto& test : query.replaceable->memberships) sources_[{test.table->path, false}].first = test.table;
  for (const auto& [path, list] : query.replaceable->indicators) sources_[{path, true}];
}

TableReloader::Version TableReloader::read_table(const Source& source, bool keeps_types, size_t memory_left) const {
  const LookupTable& first = *source.first;
  const size_t room = memory_left;
  const auto table = std::make_shared<const LookupTable>(
      load_lookup_table(first.path, query_.zone, memory_left, keeps_types ? &first : nullptr));
  Version version{source.is_joined ? table : nullptr};
  for (const auto& test : query_.replaceable->memberships) {
    if (test.table != source.first) continue;
    const bool is_list = first.columns.size() == 1 && table->columns.size() == 1;
    const auto column =
        is_list ? table->columns.begin()
                : std::ranges::find(table->columns, first.columns[test.column].name, &LookupTable::Column::name);
    const auto kernel = column == table->columns.end()
                            ? nullptr
                            : membership_test(test.type, list_column(*table, *column, memory_left));
    if (!kernel)
      throw OtherType(fmt::format("{}: it holds nothing that a {} can be compared with", first.path, test.type->name));
    version.replacements.emplace_back([place = test.test, kernel] { place->replace(kernel); });
  }
  // The new index takes the place of the old one, but the rows may be sorted on their way to it.
  if (source.is_joined && 2 * memory_to_join(*table) > memory_to_join(first) + memory_left)
    throw UsageError(first.path + ": --memory leaves no room to join so large a table");
  if (table->columns[0].cells.size() == 0) report_.warn(first.path + ": the table now has no rows");
  version.memory = room - memory_left;
  return version;
}

TableReloader::Version TableReloader::read_indicators(const std::string& path, size_t memory_left) const {
  const size_t room = memory_left;
  const auto list = std::make_shared<const IndicatorList>(path, memory_left);
  if (list->empty())
    throw UsageError(path + ": " + (list->complaint().empty() ? "the list is empty" : list->complaint()));
  if (!list->complaint().empty()) report_.warn(path + ": " + list->complaint());
  return {
      nullptr, {[place = query_.replaceable->indicators.at(path), list] { place->replace(list); }}, room - memory_left};
}

TableReloader::Version TableReloader::read_file(const std::string& path, const Source& source) const {
  struct stat status {};
  if (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode))
    throw RunError(path + ": only a file can be read again");
  // The run's state goes on growing meanwhile.
  const size_t room = (budget_.limit() - std::min(budget_.used(), budget_.limit())) / 4 * 3;
  if (!source.first) return read_indicators(path, room);
  // What follows a join was compiled for the types of the table. A test can be made anew, so that a list of addresses
  // may gain a net, and an empty one anything.
  if (source.is_joined) return read_table(source, true, room);
  try {
    return read_table(source, false, room);
  } catch (const OtherType&) {
    if (source.first->columns[0].type->kind == Kind::Null) throw;
    return read_table(source, true, room);
  }
}

void TableReloader::read() {
  if (sources_.empty()) return report_.warn("the queries have no table to read again");
  std::map<Key, Version> versions;
  for (const auto& [key, source] : sources_) {
    try {
      budget_.charge_planned((versions[key] = read_file(key.first, source)).memory);
    } catch (const std::exception& error) {
      const std::string message = error.what();
      const size_t hint = std::min(message.find('\n'), message.size());
      report_.warn(message.substr(0, hint) + "; the table stays as it was" + message.substr(hint));
      ++counts_.failed;
    }
  }
  malloc_trim(0);
  const std::lock_guard lock(mutex_);
  for (auto& [key, version] : versions) {
    const std::optional<Version> unused = std::exchange(sources_.at(key).next, std::move(version));
    if (unused) budget_.refund(unused->memory);
  }
}

void TableReloader::on_pause(Pause& pause) {
  const std::lock_guard lock(mutex_);
  size_t count = 0;
  bool has_joins = false;
  for (auto& [key, source] : sources_) {
    const std::optional<Version> next = std::exchange(source.next, std::nullopt);
    if (!next) continue;
    for (const auto& replace : next->replacements) replace();
    source.joined = next->table;
    budget_.refund(std::exchange(source.memory, next->memory));
    has_joins |= source.is_joined;
    ++count;
  }
  if (count == 0) return;
  if (has_joins) {
    pause.reload([this](const LookupTable& first) -> const LookupTable& {
      const Source& source = sources_.at({first.path, false});
      return source.joined ? *source.joined : first;
    });
  }
  counts_.read += count;
  if (options_.on_reload) options_.on_reload(count);
}

}  // namespace tq
