#include "engine/outputs.h"

#include "base/file_name.h"
#include "capture/write/packet_writer.h"
#include "output/arrow/export_sink.h"
#include "output/readable_text.h"
#include "types/escape.h"

namespace tq {
namespace {

std::string block_title(const Presentation& presentation) {
  const Style& style = presentation.style;
  if (!style.names_results || style.format == Format::Json || style.format == Format::Html ||
      style.format == Format::Zeek)
    return {};
  const bool is_for_people = style.format == Format::Table || style.format == Format::Chart;
  return (is_for_people ? "\n" : "") + colored(style, "1;36", "# " + escaped(presentation.name)) + '\n';
}

}  // namespace

Outputs::Outputs(std::vector<Route> routes, OutputContext context)
    : routes_(std::move(routes)), context_(std::move(context)) {
  const std::vector<Origin> origins = context_.source.first_origins();
  if (!origins.empty()) expected_origin_ = origins[0];
  for (const Origin& origin : origins) {
    expected_origin_.nanoseconds |= origin.nanoseconds;
    expected_origin_.snap_length = std::max(expected_origin_.snap_length, origin.snap_length);
    has_many_link_types_ |= origin.link_type != expected_origin_.link_type;
  }
  for (Route& route : routes_) {
    route.presentation.style.first_time = [this] { return context_.source.first_time(); };
    route.presentation.style.closing_report = [this] { return context_.report().to_text(); };
    route.presentation.style.warn = [this](const std::string& message) { context_.counts.warn(message); };
    route.presentation.memory = context_.gathered_rows;
    if (route.result->is_packets() && !writes_pcapng(route) && std::ranges::any_of(origins, &Origin::secrets_before)) {
      context_.counts.warn(route.path +
                           ": a pcap file cannot hold the input's decryption secrets\nhint: write to a .pcapng file");
    }
    sinks_.push_back(route.path == "-" ? &open_stdout(route) : &open(route));
  }
}

bool Outputs::writes_pcapng(const Route& route) const {
  const std::string extension = format_extension(route.path);
  return extension == "pcapng" || (has_many_link_types_ && extension != "pcap");
}

WriterFactory Outputs::writer_factory(const Route& route) const {
  if (!route.result->is_packets())
    return [&route](ByteWriter& out) { return make_row_writer(route.presentation, out); };
  if (writes_pcapng(route)) {
    return [this](ByteWriter& out) { return make_pcapng_writer(out, expected_origin_); };
  }
  return [this, &route](ByteWriter& out) {
    return make_pcap_writer(out, expected_origin_, route.path == "-" ? "stdout" : route.path);
  };
}

Sink& Outputs::open_stdout(const Route& route) {
  if (!stdout_) {
    stdout_ = std::make_unique<SharedStdout>(
        SharedStdout::Options{context_.buffer_size, context_.options.temp_dir, std::chrono::seconds(is_live() ? 0 : 1),
                              terminal_size().height, context_.options.before_terminal_output});
  }
  return stdout_->add(block_title(route.presentation), writer_factory(route));
}

Sink& Outputs::open(const Route& route) {
  const Result& result = *route.result;
  const OutputFileOptions options{.buffer_size = context_.buffer_size, .is_visible = is_live()};
  const auto check = [this](const std::string& name) { context_.protected_files.check<RunError>(name); };
  std::unique_ptr<SinkDestination> sink;
  if (route.path.empty()) {
    sink = open_export_sink(result.schema, context_.gathered_rows,
                            std::bind_front(context_.options.on_batch, result.name));
  } else if (route.is_folder) {
    sink = open_piece_sink(route.path, result.schema, check);
  } else if (result.path_keys.empty()) {
    if (!result.is_packets() || !result.path.empty()) make_parent_folders(route.path);
    sink = route.period ? open_rotating_sink(route.path, route.period, route.presentation.style.zone, options,
                                             writer_factory(route), retained(rotating_pattern(route.path)))
                        : open_file_sink(route.path, options, writer_factory(route));
  } else {
    KeyedPath path{.pattern = route.path,
                   .keys = result.path_keys,
                   .first_key_column = result.schema.size(),
                   .rotates = is_live() && route.rotates(),
                   .zone = route.presentation.style.zone,
                   .check = check,
                   .writer_memory = result.is_packets() ? 0 : memory_of_writer(route.presentation),
                   .temp_dir = context_.options.temp_dir};
    if (path.rotates) path.on_rotated = retained(route.path);
    sink = open_keyed_sink(std::move(path), options, writer_factory(route), context_.budget, context_.counts);
  }
  Sink& opened = *sink;
  files_.push_back(std::move(sink));
  return opened;
}

OnRotated Outputs::retained(const std::string& pattern) const {
  return context_.retention ? context_.retention->follow(pattern) : nullptr;
}

bool Outputs::can_preview() const {
  return std::ranges::all_of(routes_, [](const Route& route) {
    const Style& style = route.presentation.style;
    return !route.result->emits_at_end ||
           (style.width > 0 && (style.format == Format::Table || style.format == Format::Chart));
  });
}

bool Outputs::has_reader_left() const { return std::ranges::any_of(sinks_, &Sink::is_abandoned); }

void Outputs::finish() {
  for (const auto& file : files_) file->complete();
  if (stdout_) stdout_->complete();
  for (const auto& file : files_) file->commit();
  if (context_.retention) context_.retention->enforce();
}

}  // namespace tq
