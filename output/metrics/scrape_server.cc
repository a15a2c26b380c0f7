#include "output/metrics/scrape_server.h"

#include <microhttpd.h>

#include "base/descriptor.h"
#include "base/shared_library.h"

namespace tq {
namespace {

// Each may hold on to a page of its own. Further clients wait in the socket's backlog.
constexpr unsigned kMostScrapers = 16;
constexpr unsigned kMostIdleSeconds = 5;

const SharedLibrary& microhttpd() {
  static const SharedLibrary library("libmicrohttpd.so.12", 3 << 20);
  return library;
}

// The library would not say why it cannot listen, so it is handed this socket.
Descriptor listen_at(const std::string& option) {
  const SocketAddress address = metrics_address_of(option);
  Descriptor listener(socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const auto enable = [&listener](int level, int name) {
    const int on = 1;
    return setsockopt(listener.get(), level, name, &on, sizeof on) == 0;
  };
  if (!listener || !enable(SOL_SOCKET, SO_REUSEADDR) ||
      (address.any.sa_family == AF_INET6 && !enable(IPPROTO_IPV6, IPV6_V6ONLY)) ||
      bind(listener.get(), &address.any, address.size()) != 0 || listen(listener.get(), SOMAXCONN) != 0)
    throw file_error("--metrics " + option, "listen");
  return listener;
}

// The response owns the page until its last byte is sent.
MHD_Result send_page(MHD_Connection* connection, unsigned status, ScrapeServer::Page page) {
  std::vector<MHD_IoVec> parts;
  for (const auto& part : page) parts.push_back({part->data(), part->size()});
  auto* held = new ScrapeServer::Page(std::move(page));
  const auto let_go = [](void* each) { delete static_cast<ScrapeServer::Page*>(each); };
  MHD_Response* response =
      TQ_SYMBOL(microhttpd(), MHD_create_response_from_iovec)(parts.data(), parts.size(), let_go, held);
  if (!response) return let_go(held), MHD_NO;
  const auto add_header = TQ_SYMBOL(microhttpd(), MHD_add_response_header);
  add_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8");
  if (status == MHD_HTTP_METHOD_NOT_ALLOWED) add_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
  const MHD_Result result = TQ_SYMBOL(microhttpd(), MHD_queue_response)(connection, status, response);
  TQ_SYMBOL(microhttpd(), MHD_destroy_response)(response);
  return result;
}

// It answers as soon as the request's head is read, so the library discards any body and closes the connection.
MHD_Result answer_request(void* make_page, MHD_Connection* connection, const char* path, const char* method,
                          const char* /*version*/, const char* /*body*/, size_t* /*body_size*/, void** /*state*/) {
  const auto refuse = [connection](unsigned status, const char* reason) {
    return send_page(connection, status, {std::make_shared<std::string>(reason)});
  };
  try {
    if (path != std::string_view("/metrics")) return refuse(MHD_HTTP_NOT_FOUND, "See /metrics.\n");
    if (method != std::string_view("GET") && method != std::string_view("HEAD"))
      return refuse(MHD_HTTP_METHOD_NOT_ALLOWED, "Use GET.\n");
    return send_page(connection, MHD_HTTP_OK, (*static_cast<const ScrapeServer::MakePage*>(make_page))());
  } catch (const std::exception&) {
    // Nothing may be thrown through the library. The scraper sees its connection closed.
    return MHD_NO;
  }
}

}  // namespace

SocketAddress metrics_address_of(const std::string& option) {
  const bool is_port = option.find_first_not_of("0123456789") == std::string::npos;
  return parse_socket_address(is_port ? "127.0.0.1:" + option : option, "--metrics " + option,
                              "write 9464 for this host alone, or 0.0.0.0:9464 for every network");
}

// The library's one thread waits on all connections at once, so a client that stalls delays no other.
ScrapeServer::ScrapeServer(const std::string& option, MakePage make_page) : make_page_(std::move(make_page)) {
  const auto start = TQ_SYMBOL(microhttpd(), MHD_start_daemon);
  // The library closes the socket when it stops.
  daemon_ = start(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, nullptr, nullptr, answer_request, &make_page_,
                  MHD_OPTION_LISTEN_SOCKET, listen_at(option).release(), MHD_OPTION_CONNECTION_LIMIT, kMostScrapers,
                  MHD_OPTION_CONNECTION_TIMEOUT, kMostIdleSeconds, MHD_OPTION_END);
  if (!daemon_) throw RunError("--metrics " + option + ": the HTTP server did not start");
}

ScrapeServer::~ScrapeServer() { TQ_SYMBOL(microhttpd(), MHD_stop_daemon)(daemon_); }

}  // namespace tq
