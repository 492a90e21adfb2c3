// The whole composer command, with plugins of one's own built in.
#include <composer/cli/run_cli.h>

void add_my_plugins(composer::Registry& registry);

int main(int argc, char** argv) {
  composer::Registry registry = composer::builtin_registry();
  add_my_plugins(registry);
  return composer::run_cli(argc, argv, registry);
}
