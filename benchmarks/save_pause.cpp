// How long training stands still for a checkpoint: from the end of a batch until the next may
// start, when every other batch is saved. Prints the milliseconds of each save, as JSON.
#include <cstdlib>
#include <string>
#include <vector>

#include <fmt/ranges.h>

#include <composer/base/detail/stopwatch.h>
#include <composer/composer.h>

namespace {

using namespace composer;

struct SinceBatchEnd : Callback {
  composer::detail::Stopwatch watch;

  std::string_view name() const override { return "since_batch_end"; }
  void on(Event event, State& /*state*/) override {
    if (event == Event::batch_end) watch.lap();
  }
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3) throw ConfigError("usage: save_pause SAVES FILE [--dotted.key VALUE...]");
  const int saves = std::stoi(argv[1]);
  RunHparams run =
      load<RunHparams>(builtin_registry(), {.file = argv[2], .arguments = {argv + 3, argv + argc}})
          .hparams;
  run.save.save_interval = 2_ba;
  run.console.progress_bar = false;
  configure_process_for(run);

  TrainerOptions options = assemble(run);
  const auto clock = std::make_shared<SinceBatchEnd>();
  options.callbacks.push_back(clock);
  Trainer trainer(options);
  std::vector<double> pauses_ms;
  for (int i = 0; i < saves; ++i) {
    trainer.step();
    trainer.step();
    pauses_ms.push_back(clock->watch.seconds() * 1e3);
  }
  fmt::print("[{:.2f}]\n", fmt::join(pauses_ms, ", "));
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return EXIT_FAILURE;
}
