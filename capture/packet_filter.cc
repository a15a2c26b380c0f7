#include "capture/packet_filter.h"

#include <fmt/core.h>
#include <pcap/pcap.h>

#include <utility>

#include "base/error.h"
#include "capture/formats/pcap_layout.h"

namespace tq {
namespace {

// As tcpdump has it for a file: `ip broadcast` then means an address of all ones or all zeros.
constexpr uint32_t kNoNetmask = 0;

}  // namespace

std::optional<uint32_t> bytes_read_by_filter(const std::string& expression) {
  // For link headers that are longer than Ethernet's, and for an offset that IPv4's header length adds.
  constexpr uint32_t kLinkSlack = 256;
  constexpr uint32_t kLongestIpHeader = 60;
  const std::unique_ptr<pcap_t, void (*)(pcap_t*)> handle(pcap_open_dead(DLT_EN10MB, classic_pcap::kUsualLargestPacket),
                                                          pcap_close);
  bpf_program program{};
  if (!handle || pcap_compile(handle.get(), &program, expression.c_str(), 1, kNoNetmask) != 0) return std::nullopt;
  uint64_t end = 0;
  bool has_indexed_load = false;
  bool has_computed_index = false;
  for (const bpf_insn& step : std::span(program.bf_insns, program.bf_len)) {
    const int kind = BPF_CLASS(step.code);
    const int mode = BPF_MODE(step.code);
    has_computed_index |= (kind == BPF_LDX && mode != BPF_MSH) || step.code == (BPF_MISC | BPF_TAX);
    if ((kind != BPF_LD && kind != BPF_LDX) || (mode != BPF_ABS && mode != BPF_IND && mode != BPF_MSH)) continue;
    has_indexed_load |= mode == BPF_IND;
    end = std::max(end, uint64_t{step.k} + 4 + kLongestIpHeader + kLinkSlack);
  }
  pcap_freecode(&program);
  if ((has_indexed_load && has_computed_index) || end > classic_pcap::kUsualLargestPacket) return std::nullopt;
  return end;
}

void throw_filter_error(const std::string& expression, const std::string& reason) {
  throw UsageError(
      fmt::format("-f '{}': {}\nhint: -f takes tcpdump's syntax, as in 'tcp port 80'; "
                  "for Wireshark's field names, use -e 'where ...'",
                  expression, reason));
}

PacketFilter::PacketFilter(std::string expression, const std::vector<Origin>& origins, Report& report)
    : expression_(std::move(expression)), report_(report) {
  if (std::ranges::any_of(origins, [this](const Origin& origin) { return compiled_for(origin).error.empty(); })) return;
  const Compiled& first = compiled_for(origins.empty() ? Origin{} : origins[0]);
  if (!first.program) throw_filter_error(expression_, first.error);
}

PacketFilter::Compiled& PacketFilter::compiled_for(const Origin& origin) {
  const auto [found, is_new] = programs_.try_emplace({origin.link_type, origin.big_endian});
  Compiled& compiled = found->second;
  if (!is_new) return compiled;
  compiled.error = "libpcap does not know this link type";
  if (origin.link_type > 0xffff) return compiled;

  // libpcap is shown an empty file, so that it maps the link type and treats byte order as it does for tcpdump -r.
  classic_pcap::FileHeader header{.link = origin.link_type};
  if (origin.big_endian) {
    header = {__builtin_bswap32(header.magic),       __builtin_bswap16(header.major),
              __builtin_bswap16(header.minor),       {},
              __builtin_bswap32(header.snap_length), __builtin_bswap32(header.link)};
  }
  char error[PCAP_ERRBUF_SIZE];
  FILE* file = fmemopen(&header, sizeof header, "r");
  if (!file) throw std::bad_alloc();
  const std::unique_ptr<pcap_t, void (*)(pcap_t*)> handle(pcap_fopen_offline(file, error), pcap_close);
  bpf_program program{};
  if (!handle) {
    fclose(file);
  } else if (pcap_compile(handle.get(), &program, expression_.c_str(), 1, kNoNetmask) != 0) {
    compiled.error = pcap_geterr(handle.get());
  } else {
    compiled.error.clear();
    compiled.program.reset(new bpf_program(program), [](bpf_program* owned) {
      pcap_freecode(owned);
      delete owned;
    });
  }
  return compiled;
}

const bpf_program* PacketFilter::program_for(const Origin& origin) {
  const std::lock_guard lock(mutex_);
  Compiled& compiled = compiled_for(origin);
  if (!compiled.program && !std::exchange(compiled.has_warned, true)) {
    report_.input_incomplete = true;
    report_.warn(fmt::format("{}: -f cannot test packets of link type {}, so none of them pass: {}", origin.file,
                             origin.link_type, compiled.error));
  }
  return compiled.program.get();
}

size_t PacketFilter::keep_matching(std::span<Packet> packets) {
  const Origin* origin = nullptr;
  const bpf_program* program = nullptr;
  size_t kept = 0;
  for (const Packet& packet : packets) {
    if (packet.origin != origin) {
      origin = packet.origin;
      program = origin->row_input ? nullptr : program_for(*origin);
    }
    if (origin->row_input || (program && bpf_filter(program->bf_insns, packet.data, packet.len, packet.caplen)))
      packets[kept++] = packet;
  }
  return kept;
}

}  // namespace tq
