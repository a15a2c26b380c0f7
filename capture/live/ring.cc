#include "capture/live/ring.h"

#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <sys/mman.h>

#include "capture/live/socket_filter.h"

namespace tq {
namespace {

constexpr uint32_t kLinkCooked = 276;  // LINKTYPE_LINUX_SLL2
constexpr uint32_t kCookedHeaderSize = 20;
constexpr uint32_t kVlanTagSize = 4;
constexpr size_t kRingBlockSize = 256 << 10;
// One flow can use only one ring, so an interface is not divided, unasked, into rings smaller than this.
constexpr size_t kAmpleRingSize = 16 << 20;

// The blocks of one ring. A block belongs to the kernel until that marks it, and then to us until we do.
class RingBlocks {
 public:
  // A page follows the ring, as decoders may read past a packet's end.
  RingBlocks(int socket, size_t count)
      : is_lent_(count),
        size_(count * kRingBlockSize + getpagesize()),
        start_(mmap(nullptr, size_, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
        is_mapped_(start_ != MAP_FAILED && mmap(start_, count * kRingBlockSize, PROT_READ | PROT_WRITE,
                                                MAP_SHARED | MAP_FIXED, socket, 0) != MAP_FAILED) {}
  RingBlocks(const RingBlocks&) = delete;
  ~RingBlocks() {
    if (start_ != MAP_FAILED) munmap(start_, size_);
  }

  bool is_mapped() const { return is_mapped_; }
  bool is_last_lent() const { return is_lent_[(next_ + is_lent_.size() - 1) % is_lent_.size()]; }

  // The next block, if the kernel has filled it. Any thread may be its last owner.
  std::shared_ptr<tpacket_block_desc> borrow() {
    auto* block = reinterpret_cast<tpacket_block_desc*>(static_cast<uint8_t*>(start_) + next_ * kRingBlockSize);
    // A block that is still out from the last time round has the same mark as a new one.
    std::atomic<bool>& is_lent = is_lent_[next_];
    if (is_lent || !(std::atomic_ref(block->hdr.bh1.block_status).load() & TP_STATUS_USER)) return nullptr;
    is_lent = true;
    next_ = (next_ + 1) % is_lent_.size();
    return {block, [&is_lent](tpacket_block_desc* used) {
              std::atomic_ref(used->hdr.bh1.block_status).store(TP_STATUS_KERNEL);
              is_lent = false;
            }};
  }

 private:
  std::vector<std::atomic<bool>> is_lent_;
  size_t size_;
  void* start_;
  bool is_mapped_;
  size_t next_ = 0;
};

class Ring final : public Feed {
 public:
  Ring(const Origin& origin, std::shared_ptr<Link> link, Report& report)
      : Feed(origin),
        report_(report),
        link_(std::move(link)),
        is_cooked_(origin.link_type == kLinkCooked),
        socket_(socket(AF_PACKET, (is_cooked_ ? SOCK_DGRAM : SOCK_RAW) | SOCK_CLOEXEC, 0)) {
    origin_.nanoseconds = true;
  }

  // It gets no packet until it has another filter. Like the next two, it returns false if the kernel refuses.
  bool open(size_t size, bool is_promiscuous) {
    const auto count = static_cast<unsigned>(size / kRingBlockSize);
    const unsigned room_before = kVlanTagSize + (is_cooked_ ? kCookedHeaderSize : 0);
    const tpacket_req3 layout{kRingBlockSize, count, kRingBlockSize, count, kBlockTimeoutMilliseconds};
    if (!socket_ || !set(PACKET_VERSION, int{TPACKET_V3}) || !set(PACKET_RESERVE, room_before) ||
        !set(PACKET_RX_RING, layout) || !blocks_.emplace(socket_.get(), count).is_mapped() ||
        !SocketFilter(0).attach_to(socket_.get()))
      return false;
    const auto index = static_cast<int>(link_->index());
    const sockaddr_ll address{.sll_family = AF_PACKET, .sll_protocol = htons(ETH_P_ALL), .sll_ifindex = index};
    return bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
           (!is_promiscuous || index == 0 || set(PACKET_ADD_MEMBERSHIP, packet_mreq{index, PACKET_MR_PROMISC}));
  }

  // The kernel hashes both directions of a flow alike, and fragments by their addresses alone. It is not asked to
  // reassemble them, since queries must see the packets that were on the wire. The first ring gives the group its
  // number.
  bool join(std::optional<uint16_t>& group) {
    uint32_t setting =
        group ? *group | PACKET_FANOUT_HASH << 16 : (PACKET_FANOUT_HASH | PACKET_FANOUT_FLAG_UNIQUEID) << 16;
    socklen_t size = sizeof setting;
    if (!set(PACKET_FANOUT, setting) || getsockopt(socket_.get(), SOL_PACKET, PACKET_FANOUT, &setting, &size) != 0)
      return false;
    group = static_cast<uint16_t>(setting);
    return true;
  }

  bool start(const SocketFilter& filter) { return filter.attach_to(socket_.get()); }

  int descriptor() const override { return is_gone() ? -1 : socket_.get(); }
  // The kernel calls a ring readable until the block that it filled last has come back.
  bool is_falsely_ready() const override { return blocks_ && blocks_->is_last_lent(); }
  bool is_gone() const override { return link_->is_gone(); }

  bool take(int64_t until, LivePackets& taken) override {
    if (std::ranges::find(taken.blocks, block_) == taken.blocks.end()) {
      if (taken.blocks.size() >= LivePackets::kMostBlocks * sharers) return false;
      taken.blocks.push_back(block_);
    }
    PacketBuffer& buffer = taken.buffer;
    while (buffer.count() < LivePackets::kMost) {
      buffer.make_room();
      buffer.room.add(packet_.data, packet_.caplen, packet_.len, packet_.ts, &origin_);
      if (left_ == 0) {
        has_packet_ = false;
        block_.reset();
        return true;
      }
      read_frame();
      if (packet_.ts > until) return true;
    }
    return false;
  }

  // Reading the counter clears it.
  uint64_t count_drops() override {
    tpacket_stats_v3 stats{};
    socklen_t size = sizeof stats;
    getsockopt(socket_.get(), SOL_PACKET, PACKET_STATISTICS, &stats, &size);
    report_.kernel_drops += stats.tp_drops;
    return stats.tp_drops + link_->count_drops();
  }

  // A link that goes down leaves an error on the socket, which would end every poll until it is read.
  void check_link() override {
    int error = 0;
    socklen_t size = sizeof error;
    getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &error, &size);
    link_->check();
  }

  size_t sharers = 1;  // of the interface, itself included

 private:
  template <class Setting>
  bool set(int option, const Setting& setting) {
    return setsockopt(socket_.get(), SOL_PACKET, option, &setting, sizeof setting) == 0;
  }

  bool receive() override {
    while (blocks_ && (block_ = blocks_->borrow())) {
      left_ = block_->hdr.bh1.num_pkts;
      if (left_ == 0) continue;
      frame_ = reinterpret_cast<uint8_t*>(block_.get()) + block_->hdr.bh1.offset_to_first_pkt;
      read_frame();
      return true;
    }
    return false;
  }

  [[gnu::always_inline]] void read_frame() {
    // Each frame says where the next one is, so the processor cannot fetch ahead by itself.
    constexpr size_t kFetchAhead = 8;
    const auto& frame = *reinterpret_cast<const tpacket3_hdr*>(frame_);
    const uint8_t* guess = frame_ + kFetchAhead * frame.tp_next_offset;
    __builtin_prefetch(guess);
    __builtin_prefetch(guess + frame.tp_mac);
    uint8_t* data = frame_ + frame.tp_mac;
    const uint32_t added = is_cooked_ || (frame.tp_status & TP_STATUS_VLAN_VALID) ? complete_header(frame, data) : 0;
    packet_.data = data - added;
    packet_.caplen = std::min(frame.tp_snaplen + added, origin_.snap_length);
    packet_.len = frame.tp_len + added;
    packet_.ts = frame.tp_sec * kSecond + frame.tp_nsec;
    frame_ += frame.tp_next_offset;
    --left_;
  }

  // Writes into the room before `data` what the kernel reports apart from the bytes: the outer VLAN tag, and for `any`
  // the link. Returns how many bytes longer that makes the packet.
  uint32_t complete_header(const tpacket3_hdr& frame, uint8_t* data) const {
    const uint32_t tag_size = frame.tp_status & TP_STATUS_VLAN_VALID ? kVlanTagSize : 0;
    const uint16_t tag_type = htons(frame.tp_status & TP_STATUS_VLAN_TPID_VALID ? frame.hv1.tp_vlan_tpid : ETH_P_8021Q);
    const uint16_t tag = htons(frame.hv1.tp_vlan_tci);
    if (!is_cooked_) {
      constexpr size_t kAddresses = size_t{2} * ETH_ALEN;
      if (frame.tp_snaplen < kAddresses) return 0;
      std::memmove(data - tag_size, data, kAddresses);
      store(data + kAddresses - 4, tag_type);
      store(data + kAddresses - 2, tag);
      return tag_size;
    }
    const auto link = load<sockaddr_ll>(frame_ + TPACKET_ALIGN(sizeof frame));
    store(data - 4, tag);
    store(data - 2, link.sll_protocol);
    uint8_t* header = data - tag_size - kCookedHeaderSize;
    std::fill_n(header, kCookedHeaderSize, 0);
    store(header, tag_size ? tag_type : link.sll_protocol);
    store(header + 4, htonl(link.sll_ifindex));
    store(header + 8, htons(link.sll_hatype));
    header[10] = link.sll_pkttype;
    header[11] = link.sll_halen;
    std::copy_n(link.sll_addr, std::min<size_t>(link.sll_halen, sizeof link.sll_addr), header + 12);
    return tag_size + kCookedHeaderSize;
  }

  Report& report_;
  std::shared_ptr<Link> link_;
  bool is_cooked_;
  Descriptor socket_;
  std::optional<RingBlocks> blocks_;
  std::shared_ptr<tpacket_block_desc> block_;  // that holds `packet_`
  uint8_t* frame_ = nullptr;                   // the one after `packet_`
  uint32_t left_ = 0;                          // frames from there on
};

// More rings than receive queues would not spread the kernel's work, which a queue's processor does.
size_t ring_count(const LiveOptions& options, size_t threads, const Link& link) {
  if (options.fanout) return options.fanout;
  return std::max<size_t>(std::min({threads, link.receive_queues(), options.ring_size / kAmpleRingSize}), 1);
}

}  // namespace

std::vector<std::unique_ptr<Feed>> open_rings(const Tap& model, const LiveOptions& options, size_t threads,
                                              Report& report) {
  const Origin& origin = model.origin();
  const auto link = std::make_shared<Link>(origin.interface_name, report);
  const bool is_ethernet = origin.link_type == kLinkEthernet;
  const size_t count = ring_count(options, threads, *link);
  SocketFilter filter(origin.snap_length);
  if ((!is_ethernet && origin.link_type != kLinkCooked) || options.ring_size / count < kSmallestRing ||
      !filter.require_as(model.descriptor()))
    return {};
  if (link->is_loopback() || link->index() == 0)
    filter.require_no_echo_of(link->index() ? link->index() : if_nametoindex("lo"));
  SocketFilter narrower = filter;
  bool is_narrower = is_ethernet && !options.needed.empty() && narrower.require(options.needed);

  std::vector<std::unique_ptr<Ring>> rings;
  std::optional<uint16_t> group;
  for (size_t i = 0; i < count; ++i) {
    Ring& ring = *rings.emplace_back(std::make_unique<Ring>(origin, link, report));
    ring.sharers = count;
    if (!ring.open(options.ring_size / count, options.promiscuous) || (count > 1 && !ring.join(group))) return {};
  }
  // Until a ring has joined the group it would get every packet, so none starts before all have.
  for (const auto& ring : rings) {
    is_narrower = is_narrower && ring->start(narrower);
    if (!is_narrower && !ring->start(filter)) return {};
  }
  if (is_narrower) options.status.is_narrowed = true;
  return {std::make_move_iterator(rings.begin()), std::make_move_iterator(rings.end())};
}

}  // namespace tq
