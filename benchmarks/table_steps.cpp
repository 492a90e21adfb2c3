// How long tables take to look up a file's bags and to update their rows. Prints the mean
// milliseconds of a step. peers/embedding.py writes the file.
#include <cstdlib>
#include <string>
#include <vector>

#include <ATen/ATen.h>

#include <composer/base/detail/stopwatch.h>
#include <composer/base/error.h>
#include <composer/checkpoint/safetensors.h>
#include <composer/embedding/collection.h>
#include <composer/trainer/process.h>

namespace {

using namespace composer;

constexpr double lr = 0.01;

TableOptimizer optimizer_named(const std::string& name) {
  constexpr double eps = 1e-8;
  if (name == "sgd") return {.sgd = TableSgd{.lr = lr}};
  if (name == "adagrad") return {.adagrad = TableAdagrad{.lr = lr, .eps = eps}};
  if (name == "rowwise_adagrad") return {.rowwise_adagrad = TableAdagrad{.lr = lr, .eps = eps}};
  if (name == "adam") return {.adam = TableAdam{.lr = lr, .eps = eps}};
  throw ConfigError("there is no rule '{}'", name);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 5) throw ConfigError("usage: table_steps FILE RULE ROWS WARMUP");
  configure_process();
  NamedTensors file = read_safetensors(argv[1]);
  const at::Tensor ids = file["ids"];
  const at::Tensor gradient = file["gradient"];
  const int warmup = std::stoi(argv[4]);

  EmbeddingsHparams hparams;
  std::vector<std::string> names;
  for (int64_t i = 0; i < ids.size(1); ++i) {
    hparams.tables.push_back({.name = names.emplace_back(std::to_string(i)),
                              .num_embeddings = std::stoll(argv[3]),
                              .embedding_dim = gradient.size(2),
                              .optimizer = optimizer_named(argv[2])});
  }
  EmbeddingBagCollection tables(hparams);
  // `ids` is [steps, tables, bags, ids], and `gradient` [bags, tables, width].
  const at::Tensor lengths = at::full({ids.size(1) * ids.size(2)}, ids.size(3), at::kLong);
  const auto step = [&](int64_t number) {
    tables.forward({names, ids[number].flatten(), lengths}).values().backward(gradient.flatten(1));
    tables.step(number);
  };
  for (int i = 0; i < warmup; ++i) step(i);
  const composer::detail::Stopwatch watch;
  for (int64_t i = warmup; i < ids.size(0); ++i) step(i);
  fmt::print("{:.3f}\n", watch.seconds() * 1e3 / static_cast<double>(ids.size(0) - warmup));
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return EXIT_FAILURE;
}
