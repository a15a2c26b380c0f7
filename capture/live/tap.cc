#include "capture/live/tap.h"

#include <fmt/core.h>
#include <pcap/pcap.h>

#include <climits>

#include "capture/formats/pcap_layout.h"
#include "capture/live/interfaces.h"
#include "capture/packet_filter.h"

namespace tq {
namespace {

// libpcap's DLT numbers differ from those of files for a few old types.
uint32_t link_type_of(int dlt) {
  switch (dlt) {
    case DLT_RAW: return kLinkRawIp;
    case DLT_ATM_RFC1483: return 100;
    case DLT_ATM_CLIP: return 106;
    default: return dlt;
  }
}

RunError unknown_interface_error(const std::string& name) {
  std::string names;
  for (const InterfaceInfo& each : find_interfaces()) names += (names.empty() ? "" : ", ") + each.name;
  return RunError{fmt::format("{}: no such interface\nhint: there are {}", name, names)};
}

RunError permission_error(const std::string& name) {
  std::string program(PATH_MAX, '\0');
  program.resize(std::max<ssize_t>(readlink("/proc/self/exe", program.data(), program.size()), 0));
  return RunError{
      fmt::format("{}: no permission to capture\nhint: grant it once with `sudo setcap cap_net_raw=ep {}`, "
                  "or run as root with -Z USER",
                  name, program)};
}

}  // namespace

Tap::Tap(const std::string& name, uint32_t id, const LiveOptions& options, const std::string& filter, Report& report)
    : Feed({.interface_id = id, .interface_name = name, .file = name}),
      report_(report),
      handle_(nullptr, pcap_close),
      link_(name, report) {
  char error[PCAP_ERRBUF_SIZE];
  handle_.reset(pcap_create(name.c_str(), error));
  if (!handle_) throw RunError(fmt::format("{}: cannot capture: {}", name, error));
  const uint32_t asked = options.snap_length.value_or(0);
  origin_.snap_length = asked ? std::min(asked, classic_pcap::kUsualLargestPacket) : classic_pcap::kUsualLargestPacket;
  // libpcap tests the first packets again itself, on what the kernel kept of them. So that must be all that the filter
  // reads, and receive() cuts off the rest.
  const uint32_t filtered = bytes_read_by_filter(filter).value_or(classic_pcap::kUsualLargestPacket);
  activate(options, std::max(origin_.snap_length, filtered));
  // Only the second version of the cooked header says which interface a packet came by.
  if (name == "any") pcap_set_datalink(handle_.get(), DLT_LINUX_SLL2);
  origin_.link_type = link_type_of(pcap_datalink(handle_.get()));
  origin_.nanoseconds = pcap_get_tstamp_precision(handle_.get()) == PCAP_TSTAMP_PRECISION_NANO;
  set_filter(filter);
  if (pcap_setnonblock(handle_.get(), 1, error) != 0)
    throw RunError(fmt::format("{}: cannot capture: {}", name, error));
}

void Tap::activate(const LiveOptions& options, uint32_t snap_length) {
  pcap_t* handle = handle_.get();
  const std::string& name = origin_.interface_name;
  pcap_set_snaplen(handle, static_cast<int>(snap_length));
  pcap_set_promisc(handle, options.promiscuous && name != "any");
  pcap_set_buffer_size(handle, static_cast<int>(options.ring_size));
  pcap_set_timeout(handle, kBlockTimeoutMilliseconds);
  pcap_set_tstamp_precision(handle, PCAP_TSTAMP_PRECISION_NANO);
  const int status = pcap_activate(handle);
  if (status == 0) return;
  const std::string reason = *pcap_geterr(handle) ? pcap_geterr(handle) : pcap_statustostr(status);
  if (status > 0) return report_.warn(fmt::format("{}: {}", name, reason));
  const bool is_denied = status == PCAP_ERROR_PERM_DENIED || status == PCAP_ERROR_PROMISC_PERM_DENIED;
  if (status == PCAP_ERROR_NO_SUCH_DEVICE || (is_denied && link_.index() == 0 && name != "any")) {
    throw unknown_interface_error(name);
  }
  if (is_denied) throw permission_error(name);
  if (status == PCAP_ERROR_IFACE_NOT_UP) {
    throw RunError(fmt::format("{0}: the interface is down\nhint: sudo ip link set {0} up, or give --wait", name));
  }
  throw RunError(fmt::format("{}: cannot capture: {}", name, reason));
}

// Even an empty filter is set: it is what makes the kernel copy no more than the snap length.
void Tap::set_filter(const std::string& filter) {
  // `ip broadcast` needs the interface's netmask. With no address, it stays zero.
  bpf_u_int32 net = 0;
  bpf_u_int32 netmask = 0;
  char error[PCAP_ERRBUF_SIZE];
  if (pcap_lookupnet(origin_.interface_name.c_str(), &net, &netmask, error) != 0) netmask = 0;
  bpf_program program{};
  if (pcap_compile(handle_.get(), &program, filter.c_str(), 1, netmask) != 0) {
    throw_filter_error(filter, pcap_geterr(handle_.get()));
  }
  const int status = pcap_setfilter(handle_.get(), &program);
  pcap_freecode(&program);
  if (status != 0)
    throw RunError(fmt::format("{}: cannot set the filter: {}", origin_.file, pcap_geterr(handle_.get())));
}

int Tap::descriptor() const { return is_gone() ? -1 : pcap_get_selectable_fd(handle_.get()); }

bool Tap::receive() {
  pcap_pkthdr* header = nullptr;
  const int status = pcap_next_ex(handle_.get(), &header, &packet_.data);
  if (status < 0) link_.report_gone(pcap_geterr(handle_.get()));
  if (status != 1) return false;
  packet_.caplen = std::min(header->caplen, origin_.snap_length);
  packet_.len = header->len;
  packet_.ts = header->ts.tv_sec * kSecond + header->ts.tv_usec * (origin_.nanoseconds ? 1 : 1000);
  packet_.origin = &origin_;
  return true;
}

uint64_t Tap::count_drops() {
  pcap_stat stats{};
  if (pcap_stats(handle_.get(), &stats) != 0) return 0;
  const uint32_t kernel = stats.ps_drop - std::exchange(kernel_drops_, stats.ps_drop);
  report_.kernel_drops += kernel;
  return kernel + link_.count_drops();
}

}  // namespace tq
