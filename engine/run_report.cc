// The closing report, for people and for programs.
#include <fmt/core.h>

#include "engine/tq.h"
#include "output/readable_text.h"
#include "types/escape.h"

namespace tq {
namespace {

using Counts = std::map<std::string, uint64_t>;

uint64_t total_of(const Counts& counts) {
  uint64_t total = 0;
  for (const auto& [name, count] : counts) total += count;
  return total;
}

std::string counts_as_json(const Counts& counts) {
  std::string json = "{";
  for (const auto& [name, count] : counts) {
    if (json.size() > 1) json += ',';
    append_json_string(name, json);
    json += fmt::format(":{}", count);
  }
  return json + '}';
}

std::string counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", readable_count(count), noun, count == 1 ? "" : "s");
}

}  // namespace

bool RunReport::is_incomplete() const {
  return is_input_incomplete || kernel_drops || interface_drops || late || total_of(undecoded) || total_of(evicted) ||
         total_of(dropped) || total_of(flow_losses);
}

bool RunReport::is_noteworthy() const {
  return is_incomplete() || is_live || clock_restarts || incomplete_messages || overflows || skipped_bytes ||
         is_mostly_tunnelled || tls_partial || tls_no_key || tls_failed;
}

std::string RunReport::to_text() const {
  std::string text =
      fmt::format("tq: {}, {}, in {}; peak memory {}\n", counted(packets, has_rows ? "record" : "packet"),
                  readable_bytes(static_cast<double>(has_rows ? bytes_read : bytes)), readable_duration(seconds * 1e9),
                  readable_bytes(static_cast<double>(peak_memory)));
  const auto line = [&text](uint64_t count, std::string_view noun, std::string_view what, bool always = false) {
    if (count || always) text += fmt::format("  {} {}\n", counted(count, noun), what);
  };
  const std::string_view when = is_live ? "" : " when the capture was made";
  line(kernel_drops, "packet", fmt::format("dropped by the kernel{}", when), is_live);
  line(interface_drops, "packet", fmt::format("dropped by the interface{}", when), is_live);
  for (const auto& [link_type, count] : undecoded) line(count, "packet", "not decoded: unknown link type " + link_type);
  line(late, has_rows ? "record" : "packet", "late (hint: raise --lateness)");
  line(clock_restarts, "clock restart", "where time stepped back");
  line(incomplete_messages, "incomplete message", "(hint: `reassemble` or `defrag`)");
  for (const auto& [name, count] : evicted) line(count, "substream", "evicted by " + name);
  for (const auto& [name, count] : dropped) line(count, "record", "dropped by " + name);
  const bool has_tls = tls_decrypted || tls_partial || tls_no_key || tls_failed;
  line(tls_decrypted, "TLS connection", "decrypted", has_tls);
  line(tls_partial, "TLS connection", "decrypted in part, as segments or some of the keys are missing");
  line(tls_no_key, "TLS connection", "with no key, or whose hellos were not captured");
  line(tls_failed, "TLS connection", "failed: a wrong key, a damaged record, or a cipher that tq lacks");
  const auto flow_line = [&](const char* name, std::string_view noun, std::string_view what) {
    if (flow_losses.contains(name)) line(flow_losses.at(name), noun, what);
  };
  flow_line("no_template", "set", "of flow records not read, for want of a template");
  flow_line("sequence_gaps", "gap", "in the sequence numbers of flow export");
  flow_line("missed_records", "flow record", "missed in gaps");
  flow_line("missed_datagrams", "datagram", "missed in gaps");
  flow_line("rate_told_late", "flow record", "taken for unsampled, before the exporter told its rate");
  flow_line("damaged", "message", "of flow export damaged or cut short");
  flow_line("not_udp", "packet", "of IPFIX over TCP or SCTP not read");
  line(overflows, "overflow", "gave null");
  line(skipped_bytes, "byte", "skipped as noise between records");
  line(passed_over, "packet", "passed over by the index, for lack of the query's addresses or ports");
  line(spilled_bytes, "byte", "spilled to disk");
  line(table_reloads, "table", "read again");
  line(failed_table_reloads, "table", "failed to be read again");
  if (is_filtered_in_kernel) text += "  the kernel left out packets that no query needs, and they are not counted\n";
  if (is_mostly_tunnelled) {
    text += "  most packets are in tunnels, and the query read the outer addresses and ports (hint: --before decap)\n";
  }
  if (is_input_incomplete) text += "  the input was not read in full\n";
  return text;
}

std::string RunReport::to_json() const {
  std::string details;
  if (total_of(evicted)) details += R"(,"evicted_by":)" + counts_as_json(evicted);
  if (total_of(dropped)) details += R"(,"dropped_by":)" + counts_as_json(dropped);
  if (tls_decrypted || tls_partial || tls_no_key || tls_failed) {
    details += fmt::format(R"(,"tls":{{"decrypted":{},"partial":{},"no_key":{},"failed":{}}})", tls_decrypted,
                           tls_partial, tls_no_key, tls_failed);
  }
  if (passed_over) details += fmt::format(R"(,"passed_over":{})", passed_over);
  if (is_mostly_tunnelled) details += R"(,"mostly_tunnelled":true)";
  if (is_input_incomplete) details += R"(,"input_incomplete":true)";
  if (!flow_losses.empty()) details += R"(,"flow_losses":)" + counts_as_json(flow_losses);
  if (is_filtered_in_kernel) details += R"(,"filtered_in_kernel":true)";
  if (table_reloads || failed_table_reloads)
    details += fmt::format(R"(,"table_reloads":{},"failed_table_reloads":{})", table_reloads, failed_table_reloads);
  return fmt::format(
      R"({{"packets":{},"bytes":{},"kernel_drops":{},"interface_drops":{},"undecoded":{},"late":{},)"
      R"("clock_restarts":{},"incomplete_messages":{},"evicted":{},"dropped":{},"overflows":{},"skipped_bytes":{},)"
      R"("spilled_bytes":{},"bytes_read":{},"peak_memory":{},"seconds":{:.6f}{}}})"
      "\n",
      packets, bytes, kernel_drops, interface_drops, counts_as_json(undecoded), late, clock_restarts,
      incomplete_messages, total_of(evicted), total_of(dropped), overflows, skipped_bytes, spilled_bytes, bytes_read,
      peak_memory, seconds, details);
}

std::string RunReport::to_progress(size_t width) const {
  const double rate = static_cast<double>(bytes_read) / std::max(seconds, 1e-9);
  std::string text = fmt::format("{}  {}/s", counted(packets, "packet"), readable_bytes(rate));
  if (input_size > 0 && bytes_read > 0) {
    constexpr size_t kBarWidth = 20;
    const double share = std::min(1.0, static_cast<double>(bytes_read) / static_cast<double>(input_size));
    const std::string bar(static_cast<size_t>(share * kBarWidth), '#');
    text = fmt::format("[{:.<{}}] {:3.0f}%  {}  {} left", bar, kBarWidth, share * 100, text,
                       readable_duration(seconds * (1 - share) / share * 1e9));
  }
  return clipped(text, width);
}

}  // namespace tq
