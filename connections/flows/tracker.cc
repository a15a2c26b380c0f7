// `flows` and `sampled_packets`: replace the messages of flow export by their records, or by the packets in those.
#include "types/tracker.h"

#include <list>

#include "connections/flows/sequence.h"
#include "connections/flows/templates.h"
#include "connections/kept_packet.h"
#include "functions/lift.h"
#include "protocols/derived_packets.h"
#include "types/time_zone.h"

namespace tq {
namespace {

constexpr int64_t kTemplateWait = 30 * kSecond;
constexpr size_t kMostWaitingSetBytes = 2 << 20;
constexpr int64_t kExporterMemory = 24 * kHour;

class FlowsTracker final : public Tracker {
 public:
  enum Output : uint8_t {
    kCarrier,
    kSampled,
    kPacked,
    kExporter,
    kSamplingRate,
    kInInterface,
    kOutInterface,
    // Only `flows` has the rest.
    kStart,
    kEnd,
    kSrc,
    kDst,
    kProto,
    kSport,
    kDport,
    kPackets,
    kOctets,
    kTcpFlags,
    kSrcAs,
    kDstAs,
    kVlan,
    kReversePackets,
    kReverseOctets,
    kTos,
    kNextHop,
    kFormat,
    kDomain,
  };

  static TrackerKind kind(bool gives_packets) {
    std::vector<TrackerKind::Output> outputs = {
        {"packet", kPacket},     {"sampled", kPacket},    {"flow record", kBytes},
        {"exporter", kAddr},     {"sampling_rate", kInt}, {"in_interface", kInt},
        {"out_interface", kInt}, {"start", kTime},        {"end", kTime},
        {"src", kAddr},          {"dst", kAddr},          {"proto", kInt},
        {"sport", kInt},         {"dport", kInt},         {"packets", kInt},
        {"bytes", kInt},         {"tcp_flags", kInt},     {"src_as", kInt},
        {"dst_as", kInt},        {"vlan", kInt},          {"reverse_packets", kInt},
        {"reverse_bytes", kInt}, {"tos", kInt},           {"next_hop", kAddr},
        {"format", kString},     {"domain", kInt}};
    if (gives_packets) outputs.resize(kStart);
    return {.name = gives_packets ? "sampled_packets" : "flows",
            .key = "_hosts",
            .gives = TrackerKind::Gives::Records,
            .outputs = std::move(outputs),
            .make = [=](const TrackerSetup& setup) { return std::make_unique<FlowsTracker>(setup, gives_packets); },
            .follows = "defrag",
            .starts_anew = true,
            .saves_rows = true,
            .entry = "exporter",
            .lifetime = kExporterMemory};
  }

  FlowsTracker(const TrackerSetup& setup, bool gives_packets)
      : heap_(setup.heap), report_(setup.report), output_(setup.output), gives_packets_(gives_packets) {}

  size_t state_size() const override { return sizeof(void*); }

  int64_t add(void* state, const TrackerInput& input) override {
    Host*& host = host_of(state);
    std::optional<ExportMessage> message = read_export_message(input.packet());
    if (!message) {
      if (is_export_over_stream(input.packet())) count("not_udp");
      return deadline_of(host);
    }
    const bool is_known = host && !host->facts.find(*message, Topic::Sequence, 0).empty();
    if (!message->is_sound && !message->is_expected && !is_known) return deadline_of(host);
    if (!host) host = new (heap_.take(sizeof(Host))) Host(heap_);
    host->forgotten_at = message->exporter ? saturated_add(input.clock, kExporterMemory) : kForever;
    host_ = host;
    if (!message->exporter) message->session = session_of_file(*message);
    is_damaged_ = !message->is_sound || message->is_cut;
    if (!message->header.empty()) read_message(*message, input);
    if (is_damaged_) count("damaged");
    return deadline_of(host);
  }

  int64_t expire(void* state, int64_t clock) override {
    Host& host = *host_of(state);
    if (clock >= host.forgotten_at) return end(state), kEmpty;
    while (!host.waiting.empty() && saturated_add(host.waiting.front().clock, kTemplateWait) <= clock)
      give_up_oldest(host);
    return deadline_of(&host);
  }

  void end(void* state) override {
    if (!host_of(state)) return;
    stop_waiting(state, 0);
    Host* host = std::exchange(host_of(state), nullptr);
    host->~Host();
    heap_.give_back(host, sizeof(Host));
  }

  int64_t waiting_since(const void* state) const override {
    const Host* host = *static_cast<Host* const*>(state);
    return host && !host->waiting.empty() ? host->waiting.front().clock : kForever;
  }

  int64_t stop_waiting(void* state, int64_t /*deadline*/) override {
    Host* host = host_of(state);
    while (host && !host->waiting.empty()) give_up_oldest(*host);
    return deadline_of(host);
  }

 private:
  using Topic = ExporterFacts::Topic;

  // Where and when a message came.
  struct Arrival {
    int64_t ts = 0;
    uint64_t number = 0;
    const Origin* origin = nullptr;
    std::optional<Bytes> saved_row;
  };

  // A set whose template has not come.
  struct WaitingSet {
    ExportMessage message;  // without its bytes
    Arrival arrival;
    int64_t clock;
    uint16_t id;
    std::pmr::string data;
    std::pmr::string row;

    size_t size() const { return sizeof *this + data.size() + row.size(); }
  };

  // Where the latest message of a domain in any file left off.
  struct LatestInFiles {
    uint64_t session;
    uint64_t next_sequence;
  };

  // All that passes between one pair of hosts.
  struct Host {
    explicit Host(Heap& heap) : facts(heap), waiting(&heap) {}
    ExporterFacts facts;
    std::pmr::list<WaitingSet> waiting;
    size_t waiting_size = 0;
    int64_t forgotten_at = 0;
  };

  static Host*& host_of(void* state) { return *static_cast<Host**>(state); }
  static int64_t deadline_of(const Host* host) {
    if (!host) return kEmpty;
    return host->waiting.empty() ? host->forgotten_at : saturated_add(host->waiting.front().clock, kTemplateWait);
  }

  void count(const char* loss, int64_t amount = 1) {
    if (amount) report_.flow_losses.add(loss, amount);
  }

  // A file whose numbers go on from where another's left off is the next piece of that session.
  uint64_t session_of_file(const ExportMessage& message) {
    ExporterFacts& facts = host_->facts;
    ExportMessage file = message;
    file.domain = 0;
    if (const auto known = facts.find_value<uint64_t>(file, Topic::SessionOfFile, 0, ExporterFacts::Reach::Session))
      return *known;
    const auto latest = facts.find_value<LatestInFiles>(message, Topic::LatestInFiles);
    const bool goes_on = latest && message.sequence != 0 && latest->next_sequence == message.sequence;
    const uint64_t session = goes_on ? latest->session : message.session;
    facts.put_value(file, Topic::SessionOfFile, 0, session, ExporterFacts::Reach::Session);
    return session;
  }

  void read_message(const ExportMessage& message, const TrackerInput& input) {
    const Arrival arrival{input.packet().ts, input.packet().number, input.packet().origin};
    ExportSequence::Counts counts{.flows = message.count};
    Bytes body = message.body;
    if (message.format == ExportFormat::NetFlow5) {
      for (uint32_t i = 0; i < message.count && body.size >= kNetFlow5RecordSize; ++i) {
        read_netflow5_record(message, std::exchange(body, body.from(kNetFlow5RecordSize)), record_);
        give(message, arrival);
      }
    } else if (message.format == ExportFormat::SFlow) {
      for (uint32_t i = 0; i < message.count && !body.empty(); ++i) {
        const SFlowSample sample = take_sflow_sample(body, record_);
        if (sample == SFlowSample::Flow) give(message, arrival);
        is_damaged_ |= sample == SFlowSample::Damaged;
      }
    } else {
      counts = read_sets(message, arrival, input.clock);
      counts.is_known &= !is_damaged_;
    }
    auto sequence = host_->facts.find_value<ExportSequence>(message, Topic::Sequence).value_or(ExportSequence{});
    const bool counts_records = message.format == ExportFormat::NetFlow5 || message.format == ExportFormat::Ipfix;
    const auto [gaps, missed] = sequence.add(message.sequence, counts, counts_records);
    host_->facts.put_value(message, Topic::Sequence, 0, sequence, ExporterFacts::Reach::Session);
    if (!message.exporter) {
      const LatestInFiles latest{message.session, message.sequence + counts.flows + counts.options};
      host_->facts.put_value(message, Topic::LatestInFiles, 0, latest, ExporterFacts::Reach::Domain);
    }
    count("sequence_gaps", gaps);
    count(counts_records ? "missed_records" : "missed_datagrams", missed);
  }

  ExportSequence::Counts read_sets(const ExportMessage& message, const Arrival& arrival, int64_t clock) {
    ExportSequence::Counts counts;
    bool has_released = false;
    uint32_t templates_tried = 0;
    Bytes body = message.body;
    while (const std::optional<ExportSet> set = take_export_set(body)) {
      if (is_template_set(message, *set))
        is_damaged_ |= !learn_templates(message, *set, host_->facts, counts.templates);
      if (set->id < 256 || set->data.empty()) continue;
      if (!template_.load(message, set->id, host_->facts)) {
        counts.is_known = false;
        keep_waiting(message, arrival, clock, *set);
        continue;
      }
      // The flows that have waited go before this message's own, but after the options that lead it.
      if (!template_.is_of_options() && counts.templates > 0 && !std::exchange(has_released, true)) {
        release_waiting();
        templates_tried = counts.templates;
        if (!template_.load(message, set->id, host_->facts)) {
          count("no_template");
          continue;
        }
      }
      (template_.is_of_options() ? counts.options : counts.flows) += read_records(message, arrival, set->data);
    }
    if (counts.templates > templates_tried) release_waiting();
    return counts;
  }

  // By the template that is loaded. Returns how many there are.
  uint32_t read_records(const ExportMessage& message, const Arrival& arrival, Bytes data) {
    uint32_t records = 0;
    unrated_ = 0;
    for (; template_.has_record(data); ++records) {
      if (!template_.take_record(data, record_)) {
        is_damaged_ = true;
        break;
      }
      template_.is_of_options() ? read_options(message) : give(message, arrival, template_.id());
    }
    // Padding is shorter than a word, or else zeros. More means that the template is not the one that was used.
    is_damaged_ |= data.size >= 4 && (records == 0 || data.text().find_first_not_of('\0') != std::string::npos);
    settle_unrated(message);
    return records;
  }

  void read_options(const ExportMessage& message) {
    const ExportMessage scope = in_scope_of(message, record_);
    learn_options(scope, record_, host_->facts);
    if (scope.domain != message.domain) settle_unrated(scope);
  }

  // Counts the records that were taken for unsampled, if the exporter now says otherwise.
  void settle_unrated(const ExportMessage& message) {
    ExporterFacts& facts = host_->facts;
    const int64_t unrated = facts.find_value<int64_t>(message, Topic::Unrated).value_or(0) + unrated_;
    if (unrated == 0) return;
    record_.clear();
    const std::optional<int64_t> rate = sampling_rate_of(message, record_, 0, facts);
    if (!rate || *rate > 1) count("rate_told_late", unrated);
    facts.put_value(message, Topic::Unrated, 0, rate == kRateUntold ? unrated : 0, ExporterFacts::Reach::Session);
  }

  void keep_waiting(ExportMessage message, const Arrival& arrival, int64_t clock, const ExportSet& set) {
    message.header = message.body = {};
    WaitingSet& kept = host_->waiting.emplace_back(WaitingSet{
        message, arrival, clock, set.id, std::pmr::string(set.data.text(), &heap_), std::pmr::string(&heap_)});
    output_.save_row(kept.row);
    host_->waiting_size += kept.size();
    while (host_->waiting_size > kMostWaitingSetBytes) give_up_oldest(*host_);
  }

  void give_up_oldest(Host& host) {
    count("no_template");
    host.waiting_size -= host.waiting.front().size();
    host.waiting.pop_front();
  }

  // Options go first, since they tell the rates of the flows.
  void release_waiting() {
    for (const bool takes_options : {true, false}) {
      host_->waiting.remove_if([&](WaitingSet& set) {
        if (!template_.load(set.message, set.id, host_->facts) || template_.is_of_options() != takes_options)
          return false;
        set.arrival.saved_row = Bytes::of(set.row);
        read_records(set.message, set.arrival, Bytes::of(set.data));
        host_->waiting_size -= set.size();
        return true;
      });
    }
  }

  void give(const ExportMessage& message, const Arrival& arrival, uint16_t template_id = 0) {
    record_.read_sampled_header();
    if (gives_packets_ && !record_.sampled_packet()) return;
    const Row row = output_.add_record(arrival.saved_row);
    const auto set_number = [&](Output output, std::initializer_list<uint64_t> elements) {
      if (output_.wants(output)) output_.set(output, row, record_.number(elements));
    };
    if (output_.wants(kPacked)) output_.set(kPacked, row, record_.pack(*output_.arena));
    output_.set(kExporter, row,
                message.exporter ? message.exporter : record_.address(ie::kExporterV4, ie::kExporterV6));
    if (output_.wants(kSamplingRate)) {
      const std::optional<int64_t> rate = sampling_rate_of(message, record_, template_id, host_->facts);
      unrated_ += rate == kRateUntold;
      output_.set(kSamplingRate, row, rate == kRateUntold ? 1 : rate);
    }
    set_number(kInInterface, {ie::kIngress});
    set_number(kOutInterface, {ie::kEgress});
    if (gives_packets_) return set_sampled_packet(row, arrival);

    if (output_.wants(kStart) || output_.wants(kEnd)) {
      auto times = record_.times(message.sent, host_->facts.find_value<int64_t>(message, Topic::BootTime));
      if (message.format == ExportFormat::SFlow) times.fill(arrival.ts);
      output_.set(kStart, row, times[0]);
      output_.set(kEnd, row, times[1]);
    }
    const auto set_address = [&](Output output, uint16_t v4, uint16_t v6) {
      if (output_.wants(output)) output_.set(output, row, record_.address(v4, v6));
    };
    set_address(kSrc, ie::kSourceV4, ie::kSourceV6);
    set_address(kDst, ie::kDestinationV4, ie::kDestinationV6);
    set_address(kNextHop, ie::kNextHopV4, ie::kNextHopV6);
    set_number(kProto, {ie::kProtocol});
    const bool is_udp = record_.number({ie::kProtocol}) == 17 || record_.find(ie::kTcpSourcePort).empty();
    set_number(kSport, {ie::kSourcePort, is_udp ? ie::kUdpSourcePort : ie::kTcpSourcePort});
    set_number(kDport, {ie::kDestinationPort, is_udp ? ie::kUdpDestinationPort : ie::kTcpDestinationPort,
                        ie::kTcpDestinationPort});
    set_number(kPackets, {ie::kPackets, ie::kInitiatorPackets, ie::kTotalPackets, ie::kPostPackets});
    set_number(kOctets, {ie::kOctets, ie::kInitiatorOctets, ie::kTotalOctets, ie::kPostOctets, ie::kLayer2Octets});
    set_number(kReversePackets,
               {reverse_element(ie::kPackets), ie::kResponderPackets, reverse_element(ie::kTotalPackets)});
    set_number(kReverseOctets, {reverse_element(ie::kOctets), ie::kResponderOctets, reverse_element(ie::kTotalOctets)});
    set_number(kTcpFlags, {ie::kTcpFlags});
    set_number(kSrcAs, {ie::kSourceAs});
    set_number(kDstAs, {ie::kDestinationAs});
    set_number(kVlan, {ie::kVlan, ie::kDot1qVlan});
    set_number(kTos, {ie::kClassOfService});
    constexpr std::string_view kFormatNames[] = {"netflow5", "netflow9", "ipfix", "sflow"};
    output_.set(kFormat, row, Bytes::of(kFormatNames[static_cast<size_t>(message.format)]));
    output_.set(kDomain, row, int64_t{message.domain});
  }

  void set_sampled_packet(Row row, const Arrival& arrival) {
    if (!output_.wants(kSampled) || !record_.sampled_packet()) return;
    Packet packet = copy_packet(*record_.sampled_packet(), *output_.arena);
    packet.ts = arrival.ts;
    packet.number = arrival.number;
    packet.origin = derived_.relinked(arrival.origin, packet.origin->link_type);
    output_.set(kSampled, row, packet);
  }

  Heap& heap_;
  Report& report_;
  TrackerOutput& output_;
  const bool gives_packets_;
  DerivedPackets derived_;

  // Of the message that is being read.
  Host* host_ = nullptr;
  bool is_damaged_ = false;
  int64_t unrated_ = 0;  // records of this set that were given the rate 1 for want of any
  FlowTemplate template_;
  FlowRecord record_;
};

const bool kFlowsRegistered[] = {register_tracker(FlowsTracker::kind(false)),
                                 register_tracker(FlowsTracker::kind(true))};

}  // namespace
}  // namespace tq
