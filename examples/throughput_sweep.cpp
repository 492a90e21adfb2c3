// Times a convolutional network on synthetic data, for several batch sizes and both layouts.
#include <composer/composer.h>

int main() {
  using namespace composer::literals;
  using enum composer::PoolFormat;

  fmt::print("{:<18} {:>5} {:>10} {:>8}\n", "layout", "batch", "samples/s", "ms/step");
  for (const auto format : {contiguous_format, channels_last}) {
    for (const int64_t batch_size : {8, 32}) {
      const composer::RunHparams run{
          .model = composer::MnistClassifier::with(),
          .train_dataset = composer::Synthetic::with({.total_dataset_size = 10'000,
                                                      .data_shape = {3, 28, 28},
                                                      .num_classes = 10,
                                                      .memory_format = format}),
          .trainer = {.max_duration = 1_ep, .train_batch_size = batch_size},
      };
      const auto result = composer::benchmark(run, {.steps = 5});
      fmt::print("{:<18} {:>5} {:>10.0f} {:>8.2f}\n", composer::name_of(format), batch_size,
                 result.samples_per_sec, result.ms_per_step);
      if (result.input_shape.front() != batch_size) return 1;
    }
  }
}
