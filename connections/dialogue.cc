#include "connections/dialogue.h"

#include "base/ascii.h"
#include "connections/segment.h"
#include "connections/tls/decrypting_parser.h"
#include "protocols/application/http.h"
#include "protocols/application/messages.h"

namespace tq {
namespace {

// A probe that is still unsure after so many bytes has lost.
constexpr size_t kLongestGuess = 512;
// A stream of no known protocol is searched within its segments only so often.
constexpr uint8_t kMostSearches = 16;

}  // namespace

DialogueContext::DialogueContext(Heap& heap, std::span<const std::shared_ptr<const ApplicationProtocol>> declared)
    : heap(heap) {
  for (const ApplicationProtocol* each : application_protocols_with(declared)) {
    for (const bool is_tcp : {false, true}) {
      if (each->make_parser && each->runs_over(is_tcp)) parsed_[is_tcp].push_back(each);
    }
  }
  std::ranges::copy_if(parsed_[0], std::back_inserter(sharing_), [](const auto* each) { return shares_flows(*each); });
}

bool DialogueContext::shares_flows(const ApplicationProtocol& each) {
  return each.name == "stun" || each.name == "dtls" || each.name == "rtcp";
}

bool DialogueContext::wants_one_beside(const ApplicationProtocol& each) const {
  return shares_flows(each) &&
         std::ranges::any_of(sharing_, [&](const auto* other) { return other != &each && wants(*other); });
}

Fit Dialogue::fit_as_start(const PayloadSample& sample, const DialogueContext& context) {
  Fit best = proxy_header_size(sample.bytes) ? Fit::Certain : Fit::NotMine;
  for (const ApplicationProtocol* protocol : context.parsed(true)) {
    if (best != Fit::Certain) best = std::max(best, protocol->fit(sample));
  }
  return best;
}

void Dialogue::adopt(const ApplicationProtocol& protocol, DialogueContext& context) {
  if (&protocol == protocol_) return;
  context.note_protocol(protocol);
  destroy_parser(std::exchange(parser_, nullptr), heap_);
  context.protocol = protocol_ = &protocol;
  static const ApplicationProtocol& tls = application_named("tls");
  decrypts_ = &protocol == &tls && context.decrypts();
  is_opaque_ = !decrypts_ && !context.wants(protocol) && !protocol.carries_others;
  if (!is_opaque_) parser_ = decrypts_ ? make_parser<DecryptingParser>(heap_, heap_) : context.parser_for(protocol);
  // The other side has yet to show where its messages start.
  Framing& other = from_[1 - context.side];
  other.skip = other.need = 0;
}

void Dialogue::take_as_bodies(const ApplicationProtocol& protocol, DialogueContext& context) {
  if (&protocol == protocol_) return;
  adopt(protocol, context);
  for (Framing& each : from_) each.skip = ParseStep::kToTheEnd;
}

DecryptingParser* Dialogue::decrypting() const { return decrypts_ ? static_cast<DecryptingParser*>(parser_) : nullptr; }

void Dialogue::switch_protocol(Bytes head, DialogueContext& context) {
  destroy_parser(std::exchange(parser_, nullptr), heap_);
  protocol_ = nullptr;
  from_[1 - context.side].skip = from_[1 - context.side].need = 0;
  const std::string name = lower_case(http_field(head, "upgrade").value_or(Bytes{}).text());
  for (const ApplicationProtocol* protocol : context.parsed(true)) {
    if (!name.empty() && protocol->upgrade == name) adopt(*protocol, context);
  }
}

SearchResult Dialogue::find_message(Bytes bytes, size_t fresh, DialogueContext& context) {
  Framing& own = from_[context.side];
  const auto sample_from = [&](size_t at) {
    PayloadSample sample = sample_of(*context.packet, bytes.from(at), bytes.size - at + context.is_cut);
    sample.is_decrypted = context.depth > 0;
    return sample;
  };
  const bool searches_all = own.is_lost && !parser_ && own.searches < kMostSearches;
  own.searches += searches_all;
  const bool is_settled = decrypts_ || (protocol_ && !protocol_->upgrade.empty());
  SearchResult best{bytes.size};
  size_t kept = bytes.size;
  const ApplicationProtocol* found = nullptr;
  const auto note = [&](const ApplicationProtocol* protocol, SearchResult result) {
    if (!result.found) kept = std::min(kept, result.offset);
    if (!result.found || (found && result.offset >= best.offset)) return;
    best = result;
    found = protocol;
  };
  for (const ApplicationProtocol* protocol : context.parsed(true)) {
    if (found && best.offset == 0) break;
    if (is_settled && protocol != protocol_) continue;
    if (protocol->search && own.is_lost && ((searches_all && protocol->upgrade.empty()) || protocol == protocol_)) {
      note(protocol, protocol->search(sample_from(0)));
      continue;
    }
    // What was held on a guess must not hide a message that starts with this segment.
    for (size_t at = 0;; at = fresh) {
      const Fit fit = protocol->fit(sample_from(at));
      if (fit == Fit::Certain || (fit == Fit::Unsure && bytes.size - at < kLongestGuess))
        note(protocol, {at, fit == Fit::Certain});
      if (at == fresh || fresh >= bytes.size) break;
    }
  }
  if (!found) return {kept};
  adopt(*found, context);
  own.is_lost = false;
  if (std::exchange(own.has_untold_gap, false) && parser_) parser_->interrupt(Break::Gap, {}, {}, context);
  return best;
}

uint64_t Dialogue::pass_over(Bytes bytes, uint64_t missing, bool ends_here, DialogueContext& context) {
  Framing& own = from_[context.side];
  bytes = bytes.first(own.skip);
  missing = std::min(missing, own.skip);
  const uint64_t count = bytes.size + missing;
  if (parser_) parser_->body(bytes, missing, context);
  own.skip -= count;
  own.skipped.size += count;
  own.skipped.missing += missing;
  own.skipped.ends_here = ends_here;
  context.position = own.message_start;
  if (own.skip == 0 && parser_) parser_->skipped(own.skipped, context);
  return count;
}

size_t Dialogue::parse(Bytes bytes, size_t fresh, DialogueContext& context) {
  Framing& own = from_[context.side];
  const int64_t start = context.position - static_cast<int64_t>(fresh);
  size_t at = 0;
  size_t retried_at = SIZE_MAX;
  own.need = 0;
  while (at < bytes.size && !is_opaque_) {
    if (own.skip) {
      at += pass_over(bytes.from(at), 0, true, context);
      continue;
    }
    if (!own.is_past_proxy) {
      const size_t size = own.is_lost ? 0 : proxy_header_size(bytes.from(at));
      if (size > bytes.size - at) return at;
      own.is_past_proxy = true;
      at += size;
      continue;
    }
    if (!parser_ || own.is_lost) {
      const SearchResult start_of = find_message(bytes.from(at), fresh - std::min(fresh, at), context);
      at += start_of.offset;
      if (!start_of.found || is_opaque_) break;
    }
    context.position = own.message_start = start + static_cast<int64_t>(at);
    context.starts_segment = at == fresh;
    const ParseStep step = parser_->data(bytes.from(at), context);
    const bool waits = step.used == 0 && step.skip == 0 && step.next == ParseStep::Next::Same;
    if (waits && std::max(step.need, bytes.size - at) <= MessageParser::kLargestMessage) {
      own.need = static_cast<uint32_t>(step.need);
      break;
    }
    if (waits || step.next == ParseStep::Next::Foreign) {
      parser_->interrupt(Break::Junk, waits ? bytes.from(at) : Bytes{}, {}, context);
      own.is_lost = true;
      // A message may start here after all, now that the parser expects one.
      const SearchResult start_of = find_message(bytes.from(at), fresh - std::min(fresh, at), context);
      const bool is_stuck = start_of.offset == 0 && (waits || std::exchange(retried_at, at) == at);
      own.is_lost |= is_stuck;
      at += is_stuck && start_of.found ? (waits ? bytes.size - at : 1) : start_of.offset;
      if (!start_of.found) break;
      continue;
    }
    at += step.used;
    own.skip = step.skip;
    own.skipped = {};
    if (step.next == ParseStep::Next::Switched) switch_protocol(bytes.from(at - step.used).first(step.used), context);
  }
  return is_opaque_ ? bytes.size : at;
}

void Dialogue::read(Bytes bytes, DialogueContext& context) {
  Framing& own = from_[context.side];
  context.protocol = protocol_;
  if (own.held.empty()) {
    const size_t used = parse(bytes, 0, context);
    if (used < bytes.size) own.held = bytes.from(used).text();
    return;
  }
  const size_t fresh = own.held.size();
  own.held += bytes.text();
  if (own.held.size() < own.need) return;
  own.held.erase(0, parse(Bytes::of(own.held), fresh, context));
  if (own.held.empty()) own.held.shrink_to_fit();
}

void Dialogue::interrupt(Break why, DialogueContext& context) {
  Framing& own = from_[context.side];
  context.position = own.message_start;
  if (parser_ && !own.is_lost) {
    parser_->interrupt(why, Bytes::of(own.held), own.skip ? std::optional(own.skipped) : std::nullopt, context);
  }
  own.has_untold_gap |= !parser_ && !own.is_lost && why == Break::Gap;
  own.held.clear();
  own.held.shrink_to_fit();
  own.skip = own.need = 0;
  own.is_lost = true;
}

void Dialogue::miss(uint64_t count, bool is_cut, DialogueContext& context) {
  context.protocol = protocol_;
  const bool was_skipping = from_[context.side].skip;
  if (was_skipping) count -= pass_over({}, count, is_cut, context);
  // What the snap length cuts off after a body can be a whole message.
  if (count > 0) interrupt(is_cut && !was_skipping ? Break::Cut : Break::Gap, context);
}

void Dialogue::close(Break why, DialogueContext& context) {
  const int64_t end = context.position;
  context.protocol = protocol_;
  interrupt(why, context);
  context.position = end;
  if (decrypts_ && why != Break::Gap) decrypting()->close(why, context);
}

void Dialogue::read_datagram(Bytes bytes, size_t length, DialogueContext& context) {
  if (is_shared_ || (!parser_ && !is_opaque_)) {
    const PayloadSample sample = sample_of(*context.packet, bytes, length);
    const auto protocols = is_shared_ ? context.sharing() : context.parsed(false);
    const auto found = std::ranges::find_if(
        protocols, [&](const auto* each) { return each != protocol_ && each->fit(sample) == Fit::Certain; });
    if (found != protocols.end()) {
      const ApplicationProtocol& each = **found;
      is_shared_ = is_shared_ || context.wants_one_beside(each);
      if (is_shared_ && !context.wants(each)) return;
      // Only a parser that gathers facts has state from one datagram to the next.
      if (parser_ && !each.gives_facts) return read_aside(each, bytes, context);
      adopt(each, context);
    }
  }
  context.protocol = protocol_;
  if (parser_) parser_->data(bytes, context);
}

void Dialogue::read_aside(const ApplicationProtocol& protocol, Bytes datagram, DialogueContext& context) {
  context.protocol = &protocol;
  MessageParser* parser = context.parser_for(protocol);
  parser->data(datagram, context);
  destroy_parser(parser, heap_);
}

}  // namespace tq
