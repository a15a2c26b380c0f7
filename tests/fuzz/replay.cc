// Runs a fuzz target on each file that is named, for builds without libFuzzer.
#include <cstdio>

#include "tests/fuzz/support.h"

int main(int argc, char** argv) {
  for (const char* path : std::span(argv + 1, argv + argc)) {
    std::fprintf(stderr, "%s\n", path);
    const std::string input = tq::fuzz::read_file(path);
    LLVMFuzzerTestOneInput(reinterpret_cast<const uint8_t*>(input.data()), input.size());
  }
}
