#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <thread>
#include <vector>

#include <fcntl.h>
#include <unistd.h>

#include <composer/base/detail/descriptor.h>
#include <composer/callbacks/loggers/console.h>
#include <composer/callbacks/loggers/file.h>
#include <composer/callbacks/loggers/progress_bar.h>
#include <composer/hparams/load.h>
#include <composer/run/builtins.h>
#include <composer/run/run_hparams.h>

#include <tests/callbacks/logger_runs.h>
#include <tests/support/scoped_variable.h>

#include <tests/support/test.h>

namespace composer::test::text_loggers_test {

using doctest::Contains;
using Lines = std::vector<std::string>;
namespace fs = std::filesystem;

namespace {

/// Sends standard error to `path` while it lives.
class Redirection {
 public:
  explicit Redirection(const fs::path& path) {
    const detail::Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_NOCTTY, 0600));
    ::dup2(file.get(), STDERR_FILENO);
  }
  ~Redirection() { ::dup2(original_.get(), STDERR_FILENO); }

 private:
  detail::Descriptor original_{::dup(STDERR_FILENO)};
};

Lines printed_by(const TrainerOptions& options) {
  const TemporaryFolder folder;
  {
    const Redirection redirection(folder / "err");
    Trainer(options).fit();
  }
  return lines_of(folder / "err");
}

/// Of the lines that begin with `opening`, what comes before a colon.
Lines heads(const Lines& lines, std::string_view opening = "[") {
  Lines found;
  for (const std::string& line : lines) {
    if (line.starts_with(opening)) found.push_back(line.substr(0, line.find(':')));
  }
  return found;
}

/// What `action` prints when standard error is a terminal.
std::string on_terminal(const std::function<void()>& action) {
  const detail::Descriptor terminal(::posix_openpt(O_RDWR | O_NOCTTY));
  REQUIRE((::grantpt(terminal.get()) == 0 && ::unlockpt(terminal.get()) == 0));
  const ScopedVariable kind("TERM", "xterm");
  {
    const Redirection redirection(::ptsname(terminal.get()));
    action();
  }
  std::string text;
  std::array<char, 4096> block{};
  for (ssize_t count = 0; (count = ::read(terminal.get(), block.data(), block.size())) > 0;) {
    text.append(block.data(), count);
  }
  return text;
}

/// Slow enough for the bar to be drawn at each batch.
TrainerOptions slow_run() {
  TrainerOptions options = logged_run(1_ep, ProgressBar::make());
  options.callbacks = {on(Event::batch_start, [](State& /*state*/) {
    std::this_thread::sleep_for(std::chrono::milliseconds(110));
  })};
  return options;
}

struct TextFile {
  TemporaryFolder folder;
  fs::path path = folder / "logs-rank0.txt";

  TrainerOptions run(const FileLoggerHparams& hparams = {}, Time max_duration = 2_ep) const {
    return logged_run(max_duration, FileLogger::make(hparams, {folder.path()}));
  }
};

auto load_logger(const std::string& logger) {
  const std::string yaml = "model: mlp\nval_dataset: mnist\neval_batch_size: 1\nloggers: " + logger;
  return load<RunHparams>(builtin_registry(), {.text = yaml});
}

}  // namespace

TEST_CASE("progress_bar clears its line at a pause") {
  std::optional<Trainer> trainer;
  const std::string text = on_terminal([&] {
    trainer.emplace(slow_run());
    trainer->state().pause_requested = true;
    trainer->fit();
  });
  CHECK(text == Contains("batch 1"));
  CHECK(text.ends_with("\r\x1b[K"));
}

TEST_CASE("progress_bar clears its line after an error") {
  const std::string text = on_terminal([] {
    TrainerOptions options = slow_run();
    options.callbacks.push_back(on(Event::batch_checkpoint, [](State&) { throw Error("broken"); }));
    CHECK_FAILS(Error, "broken", Trainer(options).fit());
  });
  CHECK(text == Contains("batch 1"));
  CHECK(text.ends_with("\r\x1b[K"));
}

TEST_CASE("without a bar, each epoch's loss is printed if values are") {
  const Lines lines = printed_by(logged_run(2_ep, ProgressBar::make({.progress_bar = false})));
  REQUIRE(heads(lines, "epoch").size() == 2);
  CHECK(lines.back().starts_with("epoch 2/2 done  batch 6  loss "));
  CHECK(printed_by(logged_run(2_ep, ProgressBar::make({false, false}))).empty());
}

TEST_CASE("console prints the first batch, each interval and the last batch") {
  const auto recorder = std::make_shared<Recorder>();
  TrainerOptions options = logged_run(9_ba, ConsoleLogger::make({.log_interval = 4_ba}));
  options.loggers.push_back(recorder);
  const Lines lines = printed_by(options);
  CHECK(heads(lines) == Lines{"[config]", "[epoch=1][batch=1]", "[epoch=2][batch=4]",
                              "[epoch=3][batch=8]", "[epoch=3][batch=9]"});
  CHECK(heads(lines, "  max_duration").size() == 1);
  const double loss = recorder->values("loss/train/total").back();
  CHECK(std::ranges::count(lines, fmt::format("  loss/train/total: {:.10g}", loss)) == 1);
}

TEST_CASE("console prints scores whatever its interval, and a notice once") {
  TrainerOptions options = logged_run(2_ep, ConsoleLogger::make({.log_interval = 100_ep}));
  options.val_data = toy_data(5, {.drop_last = true});
  const Lines alone = printed_by(options);
  CHECK(heads(alone, "  metrics/eval/Accuracy").size() == 2);
  CHECK(heads(alone, "note").size() == 1);

  options.loggers = {ConsoleLogger::make(), ProgressBar::make()};
  CHECK(heads(printed_by(options), "note").size() == 1);
}

TEST_CASE_FIXTURE(TextFile, "file writes the values of its level, at its interval") {
  Trainer(run({.log_interval = 2}, 5_ep)).fit();
  const Lines lines = lines_of(path);
  CHECK(heads(lines) == Lines{"[FIT][batch=1]", "[EPOCH][batch=6]", "[EPOCH][batch=12]"});
  CHECK(lines[0] ==
        R"([FIT][batch=1]: {"rank_zero_seed": 1, "trainer/device_train_microbatch_size": 4})");
  CHECK(lines[1] == Contains(R"({"loss/train/total": )"));

  Trainer(run({.log_level = LogLevel::batch, .log_interval = 4}, 3_ep)).fit();
  CHECK(heads(lines_of(path)) == Lines{"[FIT][batch=1]", "[BATCH][batch=4]", "[BATCH][batch=8]"});
}

TEST_CASE_FIXTURE(TextFile, "file overwrites only when asked") {
  folder.write("logs-rank0.txt", "earlier\n");
  Trainer(run()).fit();
  CHECK(lines_of(folder / "logs-rank0.1.txt") == Lines{"earlier"});
  Trainer(run({.overwrite = true})).fit();
  CHECK(lines_of(path).size() == 3);
  CHECK(!fs::exists(folder / "logs-rank0.2.txt"));
}

TEST_CASE_FIXTURE(TextFile, "file goes on after a resume, even with overwrite and a torn line") {
  const Saved saved = fit_and_save(run(), 4);
  std::ofstream(path, std::ios::app) << "[EPO";
  resume(run({.overwrite = true}), saved);
  CHECK(heads(lines_of(path)) == Lines{"[FIT][batch=1]", "[EPOCH][batch=3]", "[EPOCH][batch=6]",
                                       "[EPO", "[NOTE][batch=4]", "[EPOCH][batch=6]"});
}

TEST_CASE_FIXTURE(TextFile, "file is left alone when a finished run is launched again") {
  const Saved saved = fit_and_save(run(), 6);
  const Lines finished = lines_of(path);
  TrainerOptions again = run({.overwrite = true});
  again.callbacks = {on(Event::init, [](State& state) { state.notice("resuming"); })};
  resume(again, saved);
  CHECK(lines_of(path) == finished);
}

TEST_CASE_FIXTURE(TextFile, "file holds notices in their place, each on one line") {
  TrainerOptions options = run({.filename = folder / "{run_name}/{rank}.log"}, 1_ep);
  options.callbacks = {on(Event::fit_end, [](State& state) { state.notice("two\nlines"); })};
  options.loggers[0]->notice("before init");
  Trainer(options).fit();
  const Lines lines = lines_of(folder / "toy/0.log");
  REQUIRE(lines.size() == 4);
  CHECK(lines[0] == "[NOTE][batch=0]: before init");
  CHECK(lines[2] == "[NOTE][batch=3]: two lines");
}

TEST_CASE_FIXTURE(TextFile, "file ends with the error that ended the run") {
  TrainerOptions options = run();
  options.callbacks = {on(Event::epoch_end, [](State& /*state*/) { throw Error("broken"); })};
  CHECK_FAILS(Error, "broken", Trainer(options).fit());
  CHECK(heads(lines_of(path), "[ERROR]") == Lines{"[ERROR][batch=3]"});
}

TEST_CASE("a URL's secrets reach no logger, and no logger writes to a URL") {
  TrainerOptions options = logged_run(1_ba, ConsoleLogger::make());
  options.config = "load_path: https://me:secret@host/w.safetensors?sig=secret";
  CHECK(printed_by(options).at(1) == "  load_path: https://host/w.safetensors");
  CHECK_FAILS(ConfigError, "must be on this machine", FileLogger::make({.filename = "s3://b/log"}));
}

TEST_CASE_FIXTURE(TextFile, "file reports a full disk, and its own notice does not throw") {
  Trainer trainer(run({.filename = "/dev/full"}));
  CHECK_FAILS(DataError, "/dev/full: No space left", trainer.fit());
  CHECK_NOTHROW(trainer.state().notice("anything"));
}

TEST_CASE("loggers' keys that cannot work say why") {
  CHECK_FAILS(ConfigError, "{batch} is no placeholder",
              load_logger("{file: {filename: '{batch}'}}"));
  CHECK_FAILS(ConfigError, "not uploaded", load_logger("{file: {artifact_name: a}}"));
  CHECK(load_logger("{file: {capture_stdout: true}}").notices.at(0) == Contains("in the shell"));
  CHECK_FAILS(ConfigError, "wandb sync", load_logger("[wandb]"));
  CHECK_FAILS(ConfigError, "save_folder to s3://", load_logger("[object_store]"));
}

}  // namespace composer::test::text_loggers_test
