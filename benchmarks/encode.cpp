// How long a freshly loaded tokenizer takes to encode each line of a file, on one thread. Prints
// the ids' count and the seconds of CPU.
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <string>
#include <vector>

#include <composer/base/error.h>
#include <composer/tokenizers/load.h>

int main(int argc, char** argv) try {
  using namespace composer;
  if (argc != 3) throw ConfigError("usage: encode TOKENIZER_NAME TEXT_FILE");
  const auto tokenizer = load_tokenizer(argv[1]);
  std::ifstream file(argv[2]);
  if (!file) throw DataError("cannot read {}; check the path", argv[2]);
  std::vector<std::string> lines;
  for (std::string line; std::getline(file, line);) lines.push_back(line);

  size_t ids = 0;
  const std::clock_t start = std::clock();
  for (const std::string& line : lines) ids += tokenizer->encode(line).size();
  fmt::print("{} {}\n", ids, static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return EXIT_FAILURE;
}
