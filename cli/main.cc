// The tq command: it turns errors into messages and exit statuses.
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <system_error>

#include "cli/help.h"
#include "cli/messages.h"

namespace {

// If stdout were closed, the next file to be opened would take its place and receive the results.
void occupy_standard_descriptors() {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

int fail(int status, std::string_view message) {
  // An error in a query starts with its own place.
  const bool is_located = message.substr(0, message.find('\n')).find(": error: ") != std::string_view::npos;
  tq::cli::print_message(fmt::format("{}{}\n", is_located ? "" : "tq: error: ", message));
  return status;
}

}  // namespace

int main(int argc, char** argv) {
  using namespace tq::cli;
  occupy_standard_descriptors();
  // Both are seen as failed writes instead.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    const Arguments arguments = parse_arguments(argc, argv);
    if (arguments.wants_help) return print_output(help_text(*arguments.command));
    if (arguments.wants_version) return print_output(fmt::format("tq {}\n", tq::version()));
    return arguments.command->execute(arguments);
  } catch (const tq::UsageError& error) {
    return fail(2, error.what());
  } catch (const std::bad_alloc&) {
    return fail(1, "out of memory\nhint: lower --memory to what this process may have");
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::resource_unavailable_try_again) return fail(1, error.what());
    return fail(1, "cannot start a thread: out of memory or of processes\nhint: give fewer --threads");
  } catch (const std::exception& error) {
    return fail(1, error.what());
  }
}
