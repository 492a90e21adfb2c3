// How long tables take to look up a file's bags and to update their rows. Prints the mean
// milliseconds of a step. peers/embedding.py writes the file.
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

#include <ATen/ATen.h>

#include <composer/base/error.h>
#include <composer/base/stopwatch.h>
#include <composer/checkpoint/safetensors.h>
#include <composer/embedding/table.h>
#include <composer/trainer/process.h>

namespace {

using namespace composer;

constexpr double lr = 0.01;

RowRule rule_named(const std::string& name) {
  using enum RowRule;
  const std::map<std::string, RowRule> rules{
      {"sgd", sgd}, {"adagrad", adagrad}, {"rowwise_adagrad", rowwise_adagrad}, {"adam", adam}};
  return rules.at(name);
}

/// `ids` is [tables, bags, ids], and `gradient` [bags, tables, width].
void step(std::vector<EmbeddingTable>& tables, const at::Tensor& ids, const at::Tensor& gradient) {
  const at::Tensor lengths = at::full({ids.size(1)}, ids.size(2), at::kLong);
  std::vector<Bags> bags;
  std::vector<at::Tensor> pooled;
  for (int64_t i = 0; i < ids.size(0); ++i) {
    bags.push_back({{ids[i].flatten(), lengths}});
    pooled.push_back(tables[i].lookup(bags.back()));
  }
  for (int64_t i = 0; i < ids.size(0); ++i) {
    tables[i].accumulate(bags[i], gradient.select(1, i));
    tables[i].step(lr);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 5) throw ConfigError("usage: table_steps FILE RULE ROWS WARMUP");
  configure_process();
  NamedTensors file = read_safetensors(argv[1]);
  const at::Tensor ids = file["ids"];
  const at::Tensor gradient = file["gradient"];
  const int warmup = std::stoi(argv[4]);

  std::vector<EmbeddingTable> tables;
  tables.reserve(ids.size(1));
  for (int64_t i = 0; i < ids.size(1); ++i) {
    tables.emplace_back(EmbeddingTableOptions{.name = std::to_string(i),
                                              .num_embeddings = std::stoll(argv[3]),
                                              .embedding_dim = gradient.size(2),
                                              .optimizer = {rule_named(argv[2])}});
  }
  for (int i = 0; i < warmup; ++i) step(tables, ids[i], gradient);
  const Stopwatch watch;
  for (int64_t i = warmup; i < ids.size(0); ++i) step(tables, ids[i], gradient);
  fmt::print("{:.3f}\n", watch.seconds() * 1e3 / static_cast<double>(ids.size(0) - warmup));
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return EXIT_FAILURE;
}
