#include "output/style.h"

#include "base/file_name.h"
#include "output/readable_text.h"
#include "output/writers.h"

namespace tq {
namespace {

struct FormatEntry {
  Format format;
  std::string_view name;
  std::string_view extension;
  std::unique_ptr<ResultWriter> (*make_writer)(const Presentation&, ByteWriter&);
};

constexpr FormatEntry kFormatEntries[] = {
    {Format::Table, "table", "txt", make_table_writer},
    {Format::Csv, "csv", "csv", make_text_writer},
    {Format::Tsv, "tsv", "tsv", make_text_writer},
    {Format::Json, "json", "json", make_text_writer},
    {Format::Arrow, "arrow", "arrow", make_arrow_writer},
    {Format::Html, "html", "html", make_html_writer},
    {Format::Feather, "feather", "feather", make_arrow_writer},
    {Format::Chart, "chart", "txt", make_chart_writer},
    {Format::Zeek, "zeek", "log", make_zeek_writer},
};

const FormatEntry& entry_of(Format format) { return *std::ranges::find(kFormatEntries, format, &FormatEntry::format); }

}  // namespace

std::optional<Format> format_named(std::string_view name) {
  const auto* found = std::ranges::find(kFormatEntries, name, &FormatEntry::name);
  return found == std::end(kFormatEntries) ? std::nullopt : std::optional(found->format);
}

std::optional<Format> format_of_path(std::string_view path) {
  const std::string extension = format_extension(path);
  if (extension == "jsonl" || extension == "ndjson") return Format::Json;
  if (extension == "arrows") return Format::Arrow;
  // Before there was Zeek's format, a path that ends in .log got CSV.
  if (extension == "log") return std::nullopt;
  const auto* found = std::ranges::find(kFormatEntries, extension, &FormatEntry::extension);
  return found == std::end(kFormatEntries) ? std::nullopt : std::optional(found->format);
}

std::string_view extension_of(Format format) { return entry_of(format).extension; }

std::unique_ptr<ResultWriter> make_row_writer(const Presentation& presentation, ByteWriter& out) {
  const Format format = presentation.style.format;
  const bool is_in_terminal = format == Format::Table || format == Format::Chart;
  if (presentation.view.kind == View::Kind::Text) return make_verbatim_writer(out);
  if (presentation.view.kind == View::Kind::Conversations) return make_follow_writer(presentation, out);
  if (is_in_terminal && is_findings(presentation.schema)) return make_findings_writer(presentation, out);
  if ((is_in_terminal || format == Format::Html) && can_fit(presentation)) return make_fitted_writer(presentation, out);
  return entry_of(format).make_writer(presentation, out);
}

size_t memory_of_writer(const Presentation& presentation) {
  constexpr size_t kColumnMemory = 160;
  const Format format = presentation.style.format;
  // A live run flushes many times a second, which leaves rows only with a page or a chart.
  const bool is_streamed = format == Format::Csv || format == Format::Tsv || format == Format::Json ||
                           format == Format::Zeek ||
                           (presentation.style.is_live && format != Format::Html && format != Format::Chart);
  return presentation.schema.size() * kColumnMemory + (is_streamed ? 0 : presentation.memory);
}

}  // namespace tq
