// What the Trainer adds to a step: its time on a tiny model, less that of a bare loop that makes
// the same batches and calls the same model and optimizer.
#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <vector>

#include <composer/base/detail/stopwatch.h>
#include <composer/composer.h>

namespace {

using namespace composer;

constexpr int steps = 2000;
constexpr int rounds = 31;
constexpr int64_t batch_size = 8;

template <class Step>
double microseconds_of(const Step& step) {
  const composer::detail::Stopwatch watch;
  for (int i = 0; i < steps; ++i) step();
  return watch.seconds() * 1e6 / steps;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

std::shared_ptr<Model> tiny_model() {
  return std::make_shared<Classifier>(std::make_shared<nn::Linear>(nn::LinearOptions{4, 2}));
}

}  // namespace

int main() try {
  configure_process();
  const auto data =
      Synthetic::make({.total_dataset_size = 60'000, .data_shape = {4}, .num_classes = 2});
  const auto optimizer = SGD::with({.lr = 0.01, .momentum = 0.9});
  Trainer trainer({.model = tiny_model(),
                   .train_data = data,
                   .optimizer = optimizer,
                   .schedulers = {CosineDecay::make()},
                   .hparams = {.max_duration = 1000_ep, .train_batch_size = batch_size}});

  const auto model = tiny_model();
  Learner learner(optimizer.build(), {});
  learner.adopt(model->network());
  std::vector<int64_t> indices(batch_size);
  std::iota(indices.rbegin(), indices.rend(), 0);
  const auto bare_step = [&] {
    const Batch batch = data->batch(indices, RandomKey());
    learner.clear_gradients();
    model->loss(model->forward(batch), batch).begin()->second.backward();
    learner.apply_gradients();
  };

  std::vector<double> trainer_us;
  std::vector<double> bare_us;
  std::vector<double> overhead_us;
  for (int round = 0; round < rounds; ++round) {
    trainer_us.push_back(microseconds_of([&] { trainer.step(); }));
    bare_us.push_back(microseconds_of(bare_step));
    overhead_us.push_back(trainer_us.back() - bare_us.back());
  }
  fmt::print(R"({{"trainer_us": {:.2f}, "bare_us": {:.2f}, "overhead_us": {:.2f}}})"
             "\n",
             median(trainer_us), median(bare_us), median(overhead_us));
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return EXIT_FAILURE;
}
