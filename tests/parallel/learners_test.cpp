#include <cmath>
#include <memory>
#include <utility>
#include <vector>

#include <composer/algorithms/gradient_clipping.h>
#include <composer/algorithms/layer_freezing.h>
#include <composer/algorithms/sam.h>
#include <composer/algorithms/swa.h>
#include <composer/callbacks/grad_monitor.h>
#include <composer/callbacks/lr_monitor.h>
#include <composer/callbacks/optimizer_monitor.h>
#include <composer/metrics/tasks.h>
#include <composer/optim/sgd.h>
#include <composer/trainer/trainer.h>

#include <tests/parallel/runs.h>
#include <tests/support/ranks.h>

#include <tests/support/test.h>

namespace composer::test::learners_test {
namespace {

class TwoLosses : public Classifier {
 public:
  using Classifier::Classifier;

  NamedTensors loss(const Outputs& outputs, const Batch& batch) override {
    NamedTensors terms = Classifier::loss(outputs, batch);
    terms["spread"] = (outputs["logits"] - 1).square().mean();
    return terms;
  }
};

/// The first pass ends inside the network, and the second goes through all that the first trains.
TrainerOptions two_learners() {
  TrainerOptions options = awkward_run();
  const auto network = std::make_shared<AwkwardNet>();
  options.model = std::make_shared<TwoLosses>(network);
  options.learners = {{.name = "late",
                       .parameters = {"body.2.*", "head.*", "tied.*"},
                       .loss_name = "spread",
                       .optimizer = SGD::with({.lr = 0.05, .momentum = 0.5}),
                       .clip_gradient_norm_to_value = 0.5,
                       .l1_regularizer_weight = 0.01},
                      {.name = "early",
                       .parameters = {"offset", "conv.*", "body.0.*", "twice.*", "unused.*"},
                       .optimizer = std::exchange(options.optimizer, {}),
                       .clip_gradient_single_norm_to_value = 0.1}};
  return options;
}

/// Makes one rank's gradient infinite in the second batch, in a row that only one shard has.
std::shared_ptr<Callback> spoiler() {
  return on(Event::fit_start, [](State& state) {
    if (state.process_group->rank() + 1 != state.process_group->size()) return;
    state.model->tensors().at("head.weight").register_hook([&state](const at::Tensor& gradient) {
      at::Tensor spoilt = gradient.clone();
      if (state.timestamp.batch == 1) spoilt[0].fill_(INFINITY);
      return spoilt;
    });
  });
}

TrainerOptions with_algorithms(TrainerOptions options) {
  options.algorithms = {SAM::make(), GradientClipping::make({ClippingType::norm, 0.4}),
                        LayerFreezing::make({.freeze_start = 0, .freeze_level = 0.8}),
                        SWA::make({.swa_start = 2_ba, .swa_end = 5_ba, .update_interval = 1_ba})};
  options.callbacks = {spoiler(), GradMonitor::make(), OptimizerMonitor::make()};
  return options;
}

}  // namespace

TEST_CASE("two learners train on ranks as in one process, at every stage and with recompute") {
  on_ranks(2, [](const Group& group) {
    for (const bool busy : {false, true}) {
      const auto run = [&] { return busy ? with_algorithms(two_learners()) : two_learners(); };
      const Trained alone = train(run());
      CHECK(alone.weights.isfinite().all().item<bool>());
      for (int variant = 0; variant < 8; ++variant) {
        const int stage = variant / 2;
        CAPTURE(busy);
        CAPTURE(variant);
        TrainerOptions options = stage == 0 ? run() : sharded(run(), group, stage);
        options.process_group = group;
        if (variant % 2 == 1) {
          options.hparams.recompute.emplace();
          options.hparams.device_train_microbatch_size = CountOrAuto{2};
        }
        const Trained together = train(options);
        CHECK(distance(together.weights, alone.weights) < 1e-5);
        CHECK(is_same_on_all_ranks(together.weights, *group));
      }
    }
  });
}

TEST_CASE("one learner's bad gradient does not reach the other through gradient_clipping") {
  TrainerOptions options = two_learners();
  const auto log = std::make_shared<Recorder>();
  options.algorithms = {GradientClipping::make({ClippingType::norm, 0.4})};
  options.callbacks = {spoiler(), LRMonitor::make()};
  options.loggers = {log};
  CHECK(trained_weights(options).isfinite().all().item<bool>());
  CHECK(log->values("late/skipped") == std::vector<double>{0, 1, 0, 0, 0, 0});
  CHECK(log->values("early/skipped") == std::vector<double>(6, 0));
  CHECK(log->values("lr-late/group0").front() == 0.05);
  CHECK(log->values("lr-early/group0").front() == 0.1);
}

}  // namespace composer::test::learners_test
