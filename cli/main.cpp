#include <composer/cli/run_cli.h>

// NOLINTNEXTLINE(bugprone-exception-escape): only if there is no memory for a message.
int main(int argc, char** argv) { return composer::run_cli(argc, argv); }
