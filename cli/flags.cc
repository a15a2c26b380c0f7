// The table of flags.
#include <fmt/core.h>

#include <charconv>

#include "cli/arguments.h"

namespace tq::cli {
namespace {

using Text = const std::string&;

uint64_t number_for(std::string_view flag, Text text, uint64_t least, uint64_t most = INT64_MAX) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error == std::errc() && *end == '\0' && number >= least && number <= most) return number;
  const std::string range =
      most == INT64_MAX ? fmt::format("from {}", least) : fmt::format("from {} to {}", least, most);
  throw UsageError(fmt::format("{} takes a whole number {}, not `{}`", flag, range, text));
}

void add_param(Arguments& arguments, Text text) {
  const size_t equals = text.find('=');
  if (equals == 0 || equals == std::string::npos) throw UsageError(fmt::format("-P takes NAME=VALUE, not `{}`", text));
  arguments.query.params.emplace_back(text.substr(0, equals), text.substr(equals + 1));
}

void add_column(Arguments& arguments, Text text) {
  const size_t equals = text.rfind('=');
  if (equals == 0 || equals == std::string::npos)
    throw UsageError(fmt::format("--column takes NAME=TYPE, not `{}`", text));
  arguments.query.column_types.emplace_back(text.substr(0, equals), text.substr(equals + 1));
}

void add_filter(Arguments& arguments, Text text) {
  std::string& filter = arguments.run.filter;
  filter = filter.empty() ? text : fmt::format("({}) and ({})", filter, text);
}

template <std::string RunOptions::*kMember>
void set_run(Arguments& arguments, Text text) {
  arguments.run.*kMember = text;
}

template <std::string QueryOptions::*kMember>
void set_query(Arguments& arguments, Text text) {
  arguments.query.*kMember = text;
}

constexpr std::string_view kCompilers = "run check explain merge";
constexpr std::string_view kSelectors = "run check explain merge follow";
constexpr std::string_view kReaders = "run explain follow";
constexpr std::string_view kWriters = "run merge";
constexpr std::string_view kRunners = "run explain merge follow";

constexpr Flag kFlags[] = {
    {"Queries", 'e', "expr", "TEXT", kCompilers, "a query, given as text; repeatable",
     [](Arguments& a, Text text) {
       a.words.push_back({text, true});
     }},
    {"Queries", 'P', "param", "NAME=VALUE", kCompilers, "set a `param`, or the file of a `table`", add_param},
    {"Queries", 'Y', "where", "COND", kCompilers, "give every query only the packets that pass; repeatable",
     [](Arguments& a, Text text) { a.query.where.push_back(text); }},
    {"Queries", 'Y', "where", "COND", "follow", "pick the conversations in which a packet passes; repeatable",
     [](Arguments& a, Text text) { a.query.where.push_back(text); }},
    {"Queries", 0, "before", "OPERATORS", kSelectors, "apply these to the packets first, such as decap; repeatable",
     [](Arguments& a, Text text) { a.query.before.push_back(text); }},
    {"Queries", 0, "only", "NAME", kCompilers, "compute only this result; repeatable",
     [](Arguments& a, Text text) { a.query.only.push_back(text); }},
    {"Queries", 0, "lateness", "DURATION", kSelectors, "how long windows wait for packets out of order (1s)",
     set_query<&QueryOptions::lateness>},
    {"Queries", 0, "tz", "ZONE", kSelectors, "the zone for printing and reading times, and for days (UTC)",
     set_query<&QueryOptions::time_zone>},

    {"Input", 'r', "read", "PATH...", kReaders, "files, folders, globs, FIFOs or -, merged by time",
     [](Arguments& a, Text text) { a.run.inputs.push_back(text); }},
    {"Input", 0, "type", "NAME", "run check explain merge index pack", "read raw records of a declared type",
     set_query<&QueryOptions::record_type>},
    {"Input", 0, "column", "NAME=TYPE", kCompilers, "the type of a column of rows, such as port=string; repeatable",
     add_column},
    {"Input", 0, "time-column", "NAME", kCompilers, "the column of rows that is their time",
     set_query<&QueryOptions::time_column>},
    {"Input", 0, "rows-like", "FILE", "merge", "a file with the columns of the rows that the parts were made of",
     [](Arguments& a, Text text) { a.query.inputs.push_back(text); }},
    {"Input", 'f', "filter", "BPF", kReaders, "a capture filter in tcpdump's syntax", add_filter},
    {"Input", 'c', "count", "N", kReaders, "stop after N packets",
     [](Arguments& a, Text text) { a.run.count = number_for("-c", text, 0); }},
    {"Input", 0, "from", "TIME", kReaders, "leave out earlier packets", set_run<&RunOptions::from>},
    {"Input", 0, "to", "TIME", kReaders, "leave out packets from this time on", set_run<&RunOptions::to>},
    {"Input", 0, "duration", "DURATION", kReaders, "stop after this much time", set_run<&RunOptions::duration>},
    {"Input", 0, "keylog", "FILE", kReaders, "decrypt TLS with the secrets that SSLKEYLOGFILE gave",
     set_run<&RunOptions::keylog>},
    {"Input", 0, "every", "SIZE", "index pack", "bytes of capture for each index entry (4MiB; pack 1MiB)",
     [](Arguments& a, Text text) { a.every = text; }},

    {"Live capture", 'i', "interface", "NAME", kReaders, "capture from an interface, or `any`; repeatable",
     [](Arguments& a, Text text) { a.run.interfaces.push_back(text); }},
    {"Live capture", 0, "listen", "URL", kReaders, "receive flow export at udp://ADDRESS:PORT; repeatable",
     [](Arguments& a, Text text) { a.run.listen.push_back(text); }},
    {"Live capture", 's', "snap-length", "N", kReaders, "bytes kept of each packet (what the query needs; 0: all)",
     [](Arguments& a, Text text) { a.run.snap_length = number_for("-s", text, 0, 262144); }},
    {"Live capture", 'B', "buffer", "SIZE", kReaders, "the kernel's buffer for each interface (64MiB)",
     set_run<&RunOptions::capture_buffer>},
    {"Live capture", 'p', "no-promiscuous", "", kReaders, "take only the packets meant for this host",
     [](Arguments& a, Text) { a.run.promiscuous = false; }},
    {"Live capture", 0, "fanout", "N", kReaders, "spread each interface over N rings, by flow (by its queues)",
     [](Arguments& a, Text text) { a.run.fanout = number_for("--fanout", text, 1, 256); }},
    {"Live capture", 0, "wait", "", kReaders, "wait for an interface that is missing or down",
     [](Arguments& a, Text) { a.run.waits_for_interfaces = true; }},
    {"Live capture", 'Z', "user", "USER", kReaders, "become this user before opening any output",
     set_run<&RunOptions::user>},

    {"Collecting", 0, "metrics", "ADDRESS:PORT", "run",
     "serve counters and results to Prometheus; a bare port is loopback", set_run<&RunOptions::metrics>},
    {"Collecting", 0, "metrics-series", "N", "run", "the most series that the results get, together (10000)",
     [](Arguments& a, Text text) { a.run.most_series = number_for("--metrics-series", text, 1, 1'000'000); }},
    {"Collecting", 0, "keep-for", "DURATION", "run", "delete rotated files once they are this old",
     set_run<&RunOptions::keep_for>},
    {"Collecting", 0, "keep-size", "SIZE", "run", "delete the oldest rotated files beyond this total",
     set_run<&RunOptions::keep_size>},

    {"Output", 0, "format", "table|csv|tsv|json|arrow|feather|chart|html|zeek", kWriters,
     "table on a terminal, else csv", set_run<&RunOptions::format>},
    {"Output", 0, "format", "text|dot|json", "explain", "how the plan is shown (text)", set_run<&RunOptions::format>},
    {"Output", 0, "format", "text|hex|raw", "follow", "how the bytes are shown (text)", set_run<&RunOptions::format>},
    {"Output", 0, "side", "both|client|server", "follow", "whose bytes are shown (both)",
     set_query<&QueryOptions::followed_side>},
    {"Output", 'V', "verbose", "", "run", "print each packet's fields as a tree",
     [](Arguments& a, Text) { a.query.shows_fields = true; }},
    {"Output", 'x', "hex", "", "run", "print each packet's bytes in hex, with their text",
     [](Arguments& a, Text) { a.query.shows_bytes = true; }},
    {"Output", 'n', "numeric", "", "run follow", "accepted out of habit: tq never resolves names",
     [](Arguments&, Text) {}},
    {"Output", 0, "analyze", "", "explain", "run the query, and show what each operator took",
     [](Arguments& a, Text) { a.analyzes = true; }},
    {"Output", 0, "time", "iso|epoch|relative", kWriters, "how times are printed (iso)",
     set_run<&RunOptions::time_style>},
    {"Output", 0, "no-header", "", kWriters, "leave out the names of the columns",
     [](Arguments& a, Text) { a.run.header = false; }},
    {"Output", 0, "raw-strings", "", kWriters, "put no ' before a CSV or TSV cell that looks like a formula",
     [](Arguments& a, Text) { a.run.raw_strings = true; }},
    {"Output", 'o', "output", "PATH", "run merge pack", "a folder for a file of each result; for pack, the file",
     set_run<&RunOptions::output_folder>},
    {"Output", 0, "rotate", "DURATION", "run", "live: starts new files under -o so often",
     set_run<&RunOptions::rotate>},
    {"Output", 'w', "write", "FILE", "run check explain", "write packets to .pcap or .pcapng, .zst too; - is stdout",
     set_run<&RunOptions::packet_file>},
    {"Output", 0, "partial", "FILE", kWriters, "write a partial state for `tq merge`, instead of results",
     set_run<&RunOptions::partial_file>},
    {"Output", 0, "share", "I/N", "run", "with --partial: only the Ith of N shares of the keys",
     set_query<&QueryOptions::share>},
    {"Output", 0, "stats", "[=FILE]", "run merge follow", "always print the closing report, or write it as JSON",
     [](Arguments& a, Text text) { a.stats = text; }},
    {"Output", 'q', "quiet", "", "", "show no progress bar", [](Arguments& a, Text) { a.quiet = true; }},

    {"Resources", 0, "memory", "SIZE", kRunners, "the limit on resident memory (1GiB)", set_run<&RunOptions::memory>},
    {"Resources", 0, "overflow", "spill|evict|drop|fail", kRunners, "when state outgrows it (spill; live, evict)",
     set_run<&RunOptions::overflow>},
    {"Resources", 0, "temp-dir", "DIR", kRunners, "where state spills ($TMPDIR, or /tmp)",
     set_run<&RunOptions::temp_dir>},
    {"Resources", 0, "threads", "N", kRunners, "how many threads to use (every core)",
     [](Arguments& a, Text text) { a.run.threads = number_for("--threads", text, 1); }},

    {"Checking", 0, "no-optimize", "", kCompilers, "run the query as it is written",
     [](Arguments& a, Text) { a.query.optimizes = false; }},
    {"Checking", 0, "disable-pass", "NAME", kCompilers, "switch off one pass of the optimizer; repeatable",
     [](Arguments& a, Text text) { a.query.disabled_passes.push_back(text); }},
    {"Checking", 0, "batch-size", "N", kRunners, "the most records in a batch (1024, and no more)",
     [](Arguments& a, Text text) { a.run.batch_size = number_for("--batch-size", text, 1); }},
    {"Checking", 0, "spill-after", "N", kRunners, "make operators overflow at N groups",
     [](Arguments& a, Text text) { a.run.spill_after = number_for("--spill-after", text, 1); }},
    {"Checking", 0, "partitions", "N", kRunners, "divide every operator that can be into N partitions",
     [](Arguments& a, Text text) { a.run.partitions = std::min<size_t>(number_for("--partitions", text, 1), 64); }},

    {"Help", 'h', "help", "", "", "show the help", [](Arguments& a, Text) { a.wants_help = true; }},
    {"Help", 0, "version", "", "", "show the version", [](Arguments& a, Text) { a.wants_version = true; }},
};

}  // namespace

std::span<const Flag> flags() { return kFlags; }

}  // namespace tq::cli
