// How long a file's language model takes to continue `train_batch_size` prompts greedily. Prints
// the mean milliseconds of a batch.
#include <cstdlib>
#include <string>
#include <vector>

#include <composer/base/detail/stopwatch.h>
#include <composer/base/error.h>
#include <composer/base/random.h>
#include <composer/hparams/load.h>
#include <composer/run/assemble.h>
#include <composer/run/builtins.h>
#include <composer/sequence/language_model.h>

namespace {

using namespace composer;

// As in peers/text.py.
constexpr int64_t prompt_tokens = 16;
constexpr int64_t new_tokens = 48;

void decode(LanguageModel& model, int64_t rows) {
  RandomStream random(RandomKey(0));
  std::vector prompts(rows, std::vector<int64_t>(prompt_tokens));
  for (auto& prompt : prompts) {
    for (int64_t& id : prompt) id = random.below(*model.vocab_size());
  }
  for (const auto& ids : model.generate_ids(prompts, {.max_decode_steps = new_tokens})) {
    if (std::ssize(ids) != new_tokens) throw Error("a row ended early; give the file another seed");
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 4) throw ConfigError("usage: decode WARMUP STEPS FILE [--dotted.key VALUE...]");
  const int warmup = std::stoi(argv[1]);
  const int steps = std::stoi(argv[2]);
  const RunHparams run =
      load<RunHparams>(builtin_registry(), {.file = argv[3], .arguments = {argv + 4, argv + argc}})
          .hparams;
  configure_process_for(run);
  const TrainerOptions options = assemble(run);
  auto& model = dynamic_cast<LanguageModel&>(*options.model);
  const int64_t rows = *options.hparams.train_batch_size;

  for (int i = 0; i < warmup; ++i) decode(model, rows);
  const composer::detail::Stopwatch watch;
  for (int i = 0; i < steps; ++i) decode(model, rows);
  fmt::print("{:.2f}\n", watch.seconds() * 1e3 / steps);
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return EXIT_FAILURE;
}
