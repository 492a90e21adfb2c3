// Trains the quickstart, whose file is the argument, and fails unless it has learnt.
#include <cstdio>
#include <cstdlib>
#include <exception>

#include <composer/composer.h>

int main(int argc, char** argv) try {
  if (argc != 2) throw composer::ConfigError("usage: quickstart FILE");
  const composer::RunHparams run = composer::load_run({.file = argv[1]}).hparams;
  composer::configure_process_for(run);
  composer::Trainer trainer(composer::assemble(run));
  trainer.fit();
  return trainer.state().eval_scores["eval"]["Accuracy"] > 0.9 ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return EXIT_FAILURE;
}
