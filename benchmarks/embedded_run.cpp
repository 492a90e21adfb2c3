// Trains a run as an application would, and prints its throughput as the command does.
// Usage: embedded_run configured|bare FILE [--dotted.key VALUE...]
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include <composer/composer.h>

int main(int argc, char** argv) try {
  const std::string_view mode = argc < 3 ? "" : argv[1];
  if (mode != "configured" && mode != "bare") {
    throw composer::ConfigError("usage: embedded_run configured|bare FILE [--dotted.key VALUE...]");
  }
  const auto run = composer::load_run({.file = argv[2], .arguments = {argv + 3, argv + argc}});
  if (mode == "configured") composer::configure_process_for(run.hparams);
  composer::Trainer trainer(composer::assemble(run.hparams));
  trainer.fit();
  const composer::Timestamp& end = trainer.state().timestamp;
  fmt::print("at {:.0f} samples/s\n", end.sample / end.total_seconds);
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return EXIT_FAILURE;
}
