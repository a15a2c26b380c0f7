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

// It allocates nothing.
int fail_for_memory() {
  constexpr std::string_view kMessage =
      "tq: error: out of memory\nhint: lower --memory to what this process may have\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  return 1;
}

// Nothing can catch what the static initializers throw.
[[gnu::constructor(101)]] void exit_if_memory_fails_before_main() {
  std::set_new_handler([] { _exit(fail_for_memory()); });
}

int fail(int status, std::string_view message) {
  // An error in a query starts with its own place.
  const bool is_located = message.substr(0, message.find('\n')).find(": error: ") != std::string_view::npos;
  tq::cli::print_message(fmt::format("{}{}\n", is_located ? "" : "tq: error: ", message));
  return status;
}

int execute(int argc, char** argv) {
  using namespace tq::cli;
  try {
    const Arguments arguments = parse_arguments(argc, argv);
    if (arguments.wants_help) return print_output(help_text(*arguments.command));
    if (arguments.wants_version) return print_output(fmt::format("tq {}\n", tq::version()));
    return arguments.command->execute(arguments);
  } catch (const tq::UsageError& error) {
    return fail(2, error.what());
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::resource_unavailable_try_again) return fail(1, error.what());
    return fail(1, "cannot start a thread: out of memory or of processes\nhint: give fewer --threads");
  } catch (const std::exception& error) {
    return fail(1, error.what());
  }
}

}  // namespace

int main(int argc, char** argv) {
  std::set_new_handler(nullptr);
  occupy_standard_descriptors();
  // Both are seen as failed writes instead.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // Even the message of another error can fail for memory.
  try {
    return execute(argc, argv);
  } catch (const std::bad_alloc&) {
    tq::cli::end_progress();
    return fail_for_memory();
  }
}
