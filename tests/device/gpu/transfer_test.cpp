// Batches on their way from the CPU to the GPU.
#include <composer/base/error.h>
#include <composer/data/detail/feed.h>
#include <composer/data/detail/loader.h>

#include <tests/device/simulator/simulator.h>
#include <tests/device/test_device.h>

namespace composer::test::transfer_test {
namespace {

/// Sample i is i, and a jagged row of one i. That at `broken` cannot be read.
struct Numbers : Dataset {
  explicit Numbers(int64_t first_broken = -1) : Dataset({false, false}), broken(first_broken) {}
  std::optional<int64_t> size() const override { return 41; }
  Batch load(std::span<const int64_t> indices, RandomKey /*key*/) const override {
    if (indices.front() == broken) throw DataError("a broken file");
    const at::Tensor numbers = at::tensor(at::IntArrayRef(indices.data(), indices.size()));
    return {{"dense", numbers}, {"jagged", JaggedTensor(numbers, at::ones_like(numbers))}};
  }

  int64_t broken;
};

}  // namespace

TEST_CASE("batches arrive in order with their shares, and those that are kept stay valid") {
  for (const LoaderHparams& hparams :
       {LoaderHparams{}, LoaderHparams{.num_workers = 0}, LoaderHparams{.pin_memory = false}}) {
    detail::Loader loader(std::make_shared<Numbers>(),
                          {.batch_size = 4, .device = test_device(), .hparams = hparams});
    detail::Feed feed(loader, test_device());
    feed.seek({});
    // The batch that this sends ahead must be forgotten.
    feed.next();

    const simulator::Counts before = simulator::counts();
    std::vector<at::Tensor> kept;
    std::vector<at::Tensor> doubled;
    for (feed.seek({}); !feed.exhausted();) {
      const Batch batch = feed.next();
      CHECK(feed.share().size() == batch.samples());
      kept.push_back(batch["dense"]);
      doubled.push_back(batch.jagged("jagged").values() * 2);
    }
    const simulator::Counts cost = simulator::counts() - before;
    CHECK(at::cat(kept).cpu().equal(at::arange(41)));
    CHECK(at::cat(doubled).cpu().equal(at::arange(41) * 2));
    if (!simulator::is_installed()) continue;
    CHECK(cost.waits == 0);
    CHECK(cost.uploads == 22);
    CHECK(cost.pageable_uploads == (hparams.pin_memory ? 0 : 22));
  }
}

TEST_CASE("the error of the batch ahead waits until that batch is asked for") {
  detail::Loader loader(std::make_shared<Numbers>(4), {.batch_size = 4, .device = test_device()});
  detail::Feed feed(loader, test_device());
  feed.seek({});
  CHECK(feed.next()["dense"].cpu().equal(at::arange(4)));
  CHECK(!feed.exhausted());
  CHECK_THROWS_WITH_AS(feed.next(), "a broken file", DataError);
}

TEST_CASE("training, evaluation and prediction send each batch during the one before" *
          doctest::skip(!simulator::is_installed())) {
  TrainerOptions options = toy_run(1_ep);
  options.device = test_device();
  options.val_data = toy_data(12);
  simulator::Counts start;
  std::vector<int64_t> uploads;
  std::vector<int64_t> waits;
  for (const Event event : {Event::before_dataloader, Event::eval_start, Event::eval_batch_end,
                            Event::predict_start, Event::predict_batch_end}) {
    options.callbacks.push_back(on(event, [&](State& /*state*/) { start = simulator::counts(); }));
  }
  for (const Event event :
       {Event::after_dataloader, Event::eval_batch_start, Event::predict_batch_start}) {
    options.callbacks.push_back(on(event, [&](State& /*state*/) {
      const simulator::Counts cost = simulator::counts() - start;
      CHECK(cost.pageable_uploads == 0);
      waits.push_back(cost.waits);
      uploads.push_back(cost.uploads);
    }));
  }
  Trainer trainer(std::move(options));
  trainer.fit();
  trainer.predict(toy_data(12),
                  [](const Batch& /*batch*/, const Outputs& /*outputs*/) { return true; });
  // Three batches of two fields, in each loop.
  CHECK(uploads == std::vector<int64_t>{4, 2, 0, 4, 2, 0, 4, 2, 0});
  // An evaluation starts its clock when the GPU has finished the training before it.
  CHECK(waits == std::vector<int64_t>{0, 0, 0, 1, 0, 0, 0, 0, 0});
}

TEST_CASE("algorithms that change batches do not make the host wait" *
          doctest::skip(!simulator::is_installed())) {
  const TemporaryFolder folder;
  for (const std::string_view algorithm :
       {"mixup", "mixup: {interpolate_loss: true}", "cutmix", "cutout", "colout", "label_smoothing",
        "progressive_resizing", "progressive_resizing: {mode: crop}",
        "selective_backprop: {start: 0, end: 1, interrupt: 0}"}) {
    CAPTURE(algorithm);
    const std::string yaml = fmt::format(
        "model: mnist_classifier\n"
        "train_dataset: {{synthetic: {{total_dataset_size: 40, data_shape: [1, 28, 28], "
        "num_classes: 3}}}}\n"
        "algorithms: [{}]\nmax_duration: 1ep\ntrain_batch_size: 4\ncuda_graphs: false\n"
        "output_dir: {}",
        algorithm, folder.path().string());
    TrainerOptions options =
        on_test_device(load<RunHparams>(builtin_registry(), {.text = yaml}).hparams);
    options.loggers.clear();
    Trainer trainer(std::move(options));
    trainer.step();
    const simulator::Counts before = simulator::counts();
    trainer.step();
    trainer.step();
    CHECK((simulator::counts() - before).waits == 0);
    CHECK((simulator::counts() - before).pageable_uploads == 0);
  }
}

}  // namespace composer::test::transfer_test
