#include <composer/distributed/detail/spawn.h>

#include <csignal>

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <composer/base/detail/files.h>
#include <composer/base/error.h>

namespace composer::detail {
namespace {

std::vector<std::string> environment_for(const SpawnOptions& options) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (!options.variables.contains(text.substr(0, text.find('=')))) entries.push_back(text);
  }
  for (const auto& [name, value] : options.variables) {
    if (value) entries.push_back(name + '=' + *value);
  }
  return entries;
}

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  for (size_t i = 0; i < texts.size(); ++i) pointers[i] = texts[i].data();
  return pointers;
}

}  // namespace

pid_t spawn(SpawnOptions options) {
  if (options.command.empty()) throw ConfigError("the ranks have no command to run");
  const std::string& program = options.command.front();
  if (::access(program.c_str(), X_OK) != 0) {
    throw ConfigError("cannot run {}: {}", program, system_reason());
  }
  std::vector<std::string> environment = environment_for(options);
  const std::vector<char*> arguments = pointers_to(options.command);
  const std::vector<char*> variables = pointers_to(environment);

  const pid_t parent = ::getpid();
  const pid_t child = ::fork();
  if (child < 0) throw Error("cannot start a process: {}", system_reason());
  if (child > 0) return child;

  // Other threads may have held locks at the fork, so only system calls follow.
  constexpr int cannot_execute = 127;
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != parent) ::_exit(cannot_execute);
  if (options.out >= 0) ::dup2(options.out, STDOUT_FILENO);
  if (options.err >= 0) ::dup2(options.err, STDERR_FILENO);
  for (const int descriptor : options.inherited) ::fcntl(descriptor, F_SETFD, 0);
  ::execve(arguments.front(), arguments.data(), variables.data());
  ::_exit(cannot_execute);
}

}  // namespace composer::detail
