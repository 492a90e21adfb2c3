#pragma once

#include <csignal>
#include <filesystem>
#include <string>
#include <vector>

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <composer/base/detail/files.h>
#include <composer/base/error.h>

#include <tests/support/test.h>

namespace composer::test {

struct Outcome {
  int status;
  std::string out;
  std::string err;
};

/// A file of the build that this test is part of.
inline std::filesystem::path built(std::string_view name) {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / name;
}

/// The real program, running in `folder`. It is killed with this object, unless it was waited for.
class ComposerProcess {
 public:
  ComposerProcess(const std::filesystem::path& folder, std::vector<std::string> words,
                  const std::filesystem::path& program = built("bin/composer")) {
    words.insert(words.begin(), program);
    std::vector<char*> arguments(words.size() + 1);
    for (size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();

    posix_spawn_file_actions_t actions;
    ::posix_spawn_file_actions_init(&actions);
    ::posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
    ::posix_spawn_file_actions_addopen(&actions, 1, (streams_ / "out").c_str(), O_WRONLY | O_CREAT,
                                       0600);
    ::posix_spawn_file_actions_addopen(&actions, 2, (streams_ / "err").c_str(), O_WRONLY | O_CREAT,
                                       0600);
    const int error =
        ::posix_spawn(&id_, arguments[0], &actions, nullptr, arguments.data(), environ);
    ::posix_spawn_file_actions_destroy(&actions);
    if (error != 0) throw Error("cannot start {}", words[0]);
  }

  ~ComposerProcess() {
    if (has_ended_) return;
    ::kill(id_, SIGKILL);
    ::waitpid(id_, nullptr, 0);
  }

  pid_t id() const { return id_; }

  Outcome wait() const {
    int status = 0;
    has_ended_ = true;
    if (::waitpid(id_, &status, 0) != id_) throw Error("cannot wait for the process {}", id_);
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status),
            detail::read_file(streams_ / "out", 1 << 24),
            detail::read_file(streams_ / "err", 1 << 24)};
  }

 private:
  TemporaryFolder streams_;
  pid_t id_ = 0;
  mutable bool has_ended_ = false;
};

/// A folder that holds a small `run.yaml`.
struct Workspace : TemporaryFolder {
  Workspace() {
    write("run.yaml", R"(model: {mlp: {hidden_sizes: [16]}}
train_dataset: &data
  synthetic: {total_dataset_size: 64, data_shape: [2, 3, 4], num_classes: 3, data_type: separable}
val_dataset: *data
optimizers: {sgd: {lr: 0.1}}
max_duration: 2ep
train_batch_size: 8
)");
  }

  Outcome run(const std::vector<std::string>& words) const {
    return ComposerProcess(path(), words).wait();
  }
  std::string read(std::string_view name) const { return detail::read_file(*this / name, 1 << 24); }
};

}  // namespace composer::test
