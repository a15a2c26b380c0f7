#include "output/metrics/scrape_server.h"

#include <arpa/inet.h>
#include <civetweb.h>
#include <fmt/core.h>

#include <thread>

#include "base/descriptor.h"
#include "base/shared_library.h"

namespace tq {
namespace {

const SharedLibrary& civetweb() {
  static const SharedLibrary library("libcivetweb.so.1");
  return library;
}

std::string listening_port_of(const SocketAddress& address) {
  const bool is_v6 = address.any.sa_family == AF_INET6;
  char host[INET6_ADDRSTRLEN];
  inet_ntop(address.any.sa_family, is_v6 ? static_cast<const void*>(&address.v6.sin6_addr) : &address.v4.sin_addr, host,
            sizeof host);
  return fmt::format("{}{}{}:{}", is_v6 ? "[" : "", host, is_v6 ? "]" : "", ntohs(address.v4.sin_port));
}

// The library does not say why it cannot listen, so the same is tried here.
RunError listening_error(const std::string& option, const SocketAddress& address) {
  const Descriptor probe(socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!probe || bind(probe.get(), &address.any, address.size()) != 0)
    return file_error("--metrics " + option, "listen");
  return RunError{"--metrics " + option + ": the HTTP server did not start"};
}

}  // namespace

SocketAddress metrics_address_of(const std::string& option) {
  const bool is_port = option.find_first_not_of("0123456789") == std::string::npos;
  return parse_socket_address(is_port ? "127.0.0.1:" + option : option, "--metrics " + option,
                              "write 9464 for this host alone, or 0.0.0.0:9464 for every network");
}

// With no document root, the library serves no files. A client that stalls holds one thread, until its time is up.
ScrapeServer::ScrapeServer(const std::string& option, std::function<Page()> make_page)
    : address_(metrics_address_of(option)), make_page_(std::move(make_page)) {
  if (address_.any.sa_family == AF_INET6 && !TQ_SYMBOL(civetweb(), mg_check_feature)(MG_FEATURES_IPV6))
    throw UsageError("--metrics " + option +
                     ": this system's CivetWeb library was built without IPv6\nhint: give an IPv4 address");
  const std::string port = listening_port_of(address_);
  const char* settings[] = {"listening_ports", port.c_str(), "num_threads", "4", "request_timeout_ms", "5000", nullptr};
  mg_callbacks callbacks{};
  callbacks.begin_request = [](mg_connection* connection) {
    const mg_request_info* request = TQ_SYMBOL(civetweb(), mg_get_request_info)(connection);
    return static_cast<const ScrapeServer*>(request->user_data)->answer(connection);
  };
  TQ_SYMBOL(civetweb(), mg_init_library)(0);
  context_ = TQ_SYMBOL(civetweb(), mg_start)(&callbacks, this, settings);
  if (!context_) throw listening_error(option, address_);
}

// The library's listener looks whether it should stop only every two seconds, unless a connection wakes it.
ScrapeServer::~ScrapeServer() {
  const std::jthread waker([this](const std::stop_token& stop) {
    while (std::this_thread::sleep_for(std::chrono::milliseconds(10)), !stop.stop_requested()) {
      const Descriptor caller(socket(address_.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
      [[maybe_unused]] const int status = connect(caller.get(), &address_.any, address_.size());
    }
  });
  TQ_SYMBOL(civetweb(), mg_stop)(context_);
}

// Returns the status.
int ScrapeServer::answer(mg_connection* connection) const {
  const mg_request_info* request = TQ_SYMBOL(civetweb(), mg_get_request_info)(connection);
  const auto refuse = [connection](int status, const char* reason) {
    TQ_SYMBOL(civetweb(), mg_send_http_error)(connection, status, "%s\n", reason);
    return status;
  };
  const std::string_view method = request->request_method;
  if (!request->local_uri || request->local_uri != std::string_view("/metrics")) return refuse(404, "See /metrics.");
  if (method != "GET" && method != "HEAD") return refuse(405, "Use GET.");
  Page page;
  try {
    page = make_page_();
  } catch (const std::exception& error) {
    return refuse(500, error.what());
  }
  int64_t size = 0;
  for (const auto& part : page) size += std::ssize(*part);
  TQ_SYMBOL(civetweb(), mg_send_http_ok)(connection, "text/plain; version=0.0.4; charset=utf-8", size);
  for (const auto& part : page) {
    if (method == "HEAD" || TQ_SYMBOL(civetweb(), mg_write)(connection, part->data(), part->size()) < std::ssize(*part))
      break;
  }
  return 200;
}

}  // namespace tq
