// What an application can count on when a Trainer shares its process.
#include <algorithm>
#include <chrono>
#include <filesystem>
#include <future>
#include <iterator>
#include <sstream>
#include <stdexcept>
#include <string>
#include <thread>

#include <nlohmann/json.hpp>

#include <composer/base/detail/files.h>
#include <composer/checkpoint/detail/checkpoint.h>
#include <composer/composer.h>

#include <tests/support/training.h>

#include <tests/support/test.h>

namespace composer::test::embedding_test {
namespace {

namespace fs = std::filesystem;

/// With our kernels, an algorithm that draws, loader threads and an evaluation in each epoch.
TrainerOptions image_run(int seed, const std::string& more = "") {
  return assemble(load_run({.text = fmt::format(R"(
model: mnist_classifier
train_dataset: &data {{synthetic: {{total_dataset_size: 24, data_shape: [1, 12, 12], num_classes: 3}}}}
val_dataset: *data
algorithms: [mixup, ema]
dataloader: {{num_workers: 2}}
device: cpu
progress_bar: false
log_to_console: false
max_duration: 2ep
train_batch_size: 8
seed: {}
{})",
                                                seed, more)})
                      .hparams);
}

int64_t thread_count() {
  return std::distance(fs::directory_iterator("/proc/self/task"), fs::directory_iterator());
}

/// A thread that has been joined may stay listed for a moment.
bool threads_fall_to(int64_t count) {
  for (int tries = 0; tries < 1000 && thread_count() > count; ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return thread_count() <= count;
}

/// Returns how many checkpoints it has read.
int check_files_are_whole(const fs::path& folder) {
  int checkpoints = 0;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    CAPTURE(name);
    CHECK(name.find(detail::draft_suffix) == std::string::npos);
    if (entry.is_directory() && name.starts_with("ep")) {
      CHECK_NOTHROW(detail::read_checkpoint(entry.path()));
      ++checkpoints;
    } else if (entry.is_directory() && entry.path().parent_path().filename() == "checkpoints") {
      CHECK(name == "latest");
    } else if (name.ends_with(".jsonl")) {
      std::istringstream lines(detail::read_file(entry.path(), 1 << 20));
      for (std::string line; std::getline(lines, line);) CHECK(nlohmann::json::accept(line));
    }
  }
  return checkpoints;
}

}  // namespace

TEST_CASE("two Trainers that take turns end as each does alone, even with dropout") {
  const auto with_dropout = [](int seed) {
    TrainerOptions options = toy_run(3_ep);
    options.model = toy_model(/*dropout=*/0.5);
    options.hparams.seed = seed;
    return options;
  };
  Trainer first(with_dropout(1));
  Trainer second(with_dropout(2));
  for (bool goes_on = true; goes_on;) {
    first.step();
    at::rand({3});  // The application's own draws.
    goes_on = second.step();
  }
  CHECK(weights_of(*first.state().model).equal(trained_weights(with_dropout(1))));
  CHECK(weights_of(*second.state().model).equal(trained_weights(with_dropout(2))));
  CHECK_FALSE(weights_of(*first.state().model).equal(weights_of(*second.state().model)));
}

TEST_CASE("two Trainers on two threads end as each does alone") {
  const auto start = [](TrainerOptions options) {
    return std::async(std::launch::async, trained_weights, std::move(options));
  };
  const std::string other_settings = "precision: amp_bf16\nfast_paths: false";
  const at::Tensor first_alone = start(image_run(1)).get();
  const at::Tensor second_alone = start(image_run(2, other_settings)).get();
  for (int round = 0; round < 3; ++round) {
    TrainerOptions first_options = image_run(1);
    TrainerOptions second_options = image_run(2, other_settings);
    auto first = start(std::move(first_options));
    auto second = start(std::move(second_options));
    CHECK(first.get().equal(first_alone));
    CHECK(second.get().equal(second_alone));
  }
}

TEST_CASE("a plugin's exception reaches the caller, and leaves no thread or half-written file") {
  const auto train_until = [](const fs::path& folder, Event fatal) {
    TrainerOptions options = image_run(1, fmt::format(R"(
output_dir: {}
save_in_run_folder: true
save_interval: 1ba
loggers: [jsonl, file, tensorboard]
callbacks: [speed_monitor, system_metrics_monitor])",
                                                      folder.string()));
    options.callbacks.push_back(on(fatal, [=](const State& state) {
      // Late if the event comes again, so that a checkpoint is being written.
      if (fatal <= Event::iteration_start || state.timestamp.batch > 2) {
        throw std::domain_error("the plugin's own");
      }
    }));
    Trainer(std::move(options)).fit();
  };
  {
    // LibTorch's pools of threads stay for good.
    const TemporaryFolder folder;
    train_until(folder.path(), Event::predict_start);
  }
  const int64_t threads = thread_count();

  int checkpoints = 0;
  for (int number = 0; number <= static_cast<int>(Event::eval_after_all); ++number) {
    const auto event = static_cast<Event>(number);
    const std::string name(name_of(event));
    if (name.starts_with("iteration") || name.starts_with("eval_standalone")) continue;
    CAPTURE(name);
    const TemporaryFolder folder;
    CHECK_FAILS(std::domain_error, "the plugin's own", train_until(folder.path(), event));
    CHECK(threads_fall_to(threads));
    checkpoints += check_files_are_whole(folder.path());
  }
  CHECK(checkpoints > 0);
}

}  // namespace composer::test::embedding_test
