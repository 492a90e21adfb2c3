#include <composer/composer.h>
#include <composer/kernels/allocator.h>

#include <tests/parallel/runs.h>
#include <tests/support/ranks.h>

#include <tests/support/test.h>

namespace composer::test::memory_test {
namespace {

/// Eight square layers, with BatchNorm if asked.
TrainerOptions heavy_run(int64_t width, int64_t batch_size, bool norms = false) {
  torch::manual_seed(0);
  const auto network = std::make_shared<nn::Sequential>();
  for (int i = 0; i < 8; ++i) {
    network->push_back(AwkwardNet::linear(width, width));
    if (norms) network->push_back(std::make_shared<nn::BatchNorm>(nn::BatchNormOptions{width}));
    network->push_back(torch::nn::Dropout(0.1));
    network->push_back(torch::nn::Tanh());
  }
  return {.model = std::make_shared<Classifier>(network),
          .train_data = TensorDataset::make(at::randn({batch_size, width}),
                                            at::randint(width, {batch_size}, at::kLong)),
          .optimizer = AdamW::with(),
          .device = at::kCPU,
          .hparams = {.max_duration = 2_ba, .train_batch_size = batch_size, .seed = 1}};
}

int64_t peak_bytes(TrainerOptions options) {
  Trainer trainer(std::move(options));
  release_cpu_memory();
  trainer.fit();
  return cpu_allocator_statistics().peak_in_use;
}

}  // namespace

TEST_CASE("each stage holds the memory that its arithmetic says") {
  on_ranks(4, [](const Group& group) {
    install_cpu_allocator();
    constexpr int64_t width = 1024;
    constexpr double parameters = 8.0 * width * width;
    // The two exchange buffers, and one layer's whole weights and gradient.
    constexpr double beside = 4.5 * (4 << 20);
    const std::array bytes_each{16.0, 8 + (12.0 / 4), 4 + (12.0 / 4), 16.0 / 4};
    for (const int stage : {0, 1, 2, 3}) {
      CAPTURE(stage);
      TrainerOptions options = sharded(heavy_run(width, 8), group, stage);
      options.hparams.grad_accum = CountOrAuto{2};
      const auto peak = static_cast<double>(peak_bytes(std::move(options)));
      CHECK(peak >= bytes_each[stage] * parameters);
      CHECK(peak <= (bytes_each[stage] * parameters) + beside);
    }
  });
}

TEST_CASE("at stage 1, automatic microbatches never hold whole gradients") {
  on_ranks(2, [](const Group& group) {
    TrainerOptions options = sharded(heavy_run(16, 8), group, 1);
    options.hparams.grad_accum = CountOrAuto{.automatic = true};
    int passes = 0;
    options.callbacks = {on(Event::after_backward, [&](State& state) {
      if (state.batch.samples() > 2) throw OutOfMemoryError("no room");
      ++passes;
      CHECK(!state.model->tensors().at("0.weight").grad().defined());
    })};
    Trainer(options).fit();
    CHECK(passes == 4);
  });
}

TEST_CASE("when one rank runs out of memory, all redo the batch with no trace of the failed try") {
  on_ranks(2, [](const Group& group) {
    // With auto, stage 1 is stage 2.
    for (const auto& setting :
         {std::pair{0, false}, {0, true}, {2, false}, {3, false}, {3, true}}) {
      const int stage = setting.first;
      for (const Event event : {Event::before_forward, Event::before_backward}) {
        CAPTURE(stage);
        CAPTURE(name_of(event));
        const auto make = [&](CountOrAuto microbatch) {
          TrainerOptions options = sharded(heavy_run(128, 512, /*norms=*/true), group, stage);
          options.hparams.device_train_microbatch_size = microbatch;
          options.hparams.sync_batchnorm = setting.second;
          return options;
        };
        install_cpu_allocator();
        const Trained wanted = train(make(CountOrAuto{64}));

        // There is room to begin each pass, but not to finish it, until microbatches are small.
        TrainerOptions options = make(CountOrAuto{.automatic = true});
        int tries = 0;
        options.callbacks = {std::make_shared<Watcher>([&](Event now, State& state) {
          if (now != event) return;
          const bool tight = group->rank() == 1 && state.batch.samples() > 64;
          if (tight) ++tries;
          const int64_t room = (event == Event::before_forward ? 10 : 1) * state.batch[0].nbytes();
          install_cpu_allocator(
              {.limit =
                   tight ? std::optional(cpu_allocator_statistics().in_use + room) : std::nullopt});
        })};
        const Trained got = train(std::move(options));
        CHECK(tries == (group->rank() == 1 ? 2 : 0));
        CHECK(got.weights.equal(wanted.weights));
        CHECK(got.losses == wanted.losses);
      }
    }
  });
}

}  // namespace composer::test::memory_test
