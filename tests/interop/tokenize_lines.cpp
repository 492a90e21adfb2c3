// Lets tokenizers_test.py call a tokenizer. Each line of input is a JSON list, either of one or two
// texts or of ids, and gets one line of JSON.
// Usage: tokenize_lines TOKENIZER_NAME [FOLDER_TO_SAVE_IT_IN]
#include <exception>
#include <iostream>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include <composer/tokenizers/load.h>

namespace {

using nlohmann::json;
using Ids = std::vector<int64_t>;

json answer(const composer::Tokenizer& tokenizer, const json& request) {
  if (request.empty() || request[0].is_number()) return tokenizer.decode(request.get<Ids>());
  Ids first = tokenizer.encode(request[0].get<std::string>());
  if (request.size() == 1) return first;
  const auto pair = tokenizer.frame(first, tokenizer.encode(request[1].get<std::string>()));
  return {tokenizer.frame(first).ids, pair.ids, pair.type_ids};
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv, argv + argc);
  const auto tokenizer = composer::load_tokenizer(words.at(1));
  if (words.size() > 2) tokenizer->save(words[2]);
  std::ios::sync_with_stdio(false);
  for (std::string line; std::getline(std::cin, line);) {
    std::cout << answer(*tokenizer, json::parse(line)) << '\n';
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
