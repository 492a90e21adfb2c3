#include <cmath>
#include <limits>
#include <string>

#include <composer/checkpoint/detail/checkpoint.h>
#include <composer/checkpoint/safetensors.h>
#include <composer/data/tensor_dataset.h>
#include <composer/metrics/engagement.h>
#include <composer/metrics/ranking.h>
#include <composer/trainer/trainer.h>

#include <tests/support/ranks.h>
#include <tests/support/training.h>

#include <tests/support/test.h>

namespace composer::test::metrics_test {
namespace {

constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

NamedTensors recorded() {
  return detail::tensors_under("metrics/",
                               read_safetensors("tests/recommenders/models.safetensors"));
}

/// Its logits are a field of the batch.
class Echo : public Model {
 public:
  explicit Echo(Metrics metrics)
      : Model(std::make_shared<torch::nn::Module>()), metrics_(std::move(metrics)) {}
  Outputs forward(const Batch& batch) override { return {{"logits", batch["logits"]}}; }
  NamedTensors loss(const Outputs& /*outputs*/, const Batch& /*batch*/) override { return {}; }
  Metrics metrics() const override { return metrics_; }

 private:
  Metrics metrics_;
};

TrainerOptions evaluation_of(const Batch& samples, Metrics metrics, int64_t batch_size) {
  return {.model = std::make_shared<Echo>(std::move(metrics)),
          .val_data = std::make_shared<TensorDataset>(samples, Sampling{false, false}),
          .device = at::kCPU,
          .hparams = {.eval_batch_size = batch_size, .seed = 1}};
}

void check_recorded_scores(int64_t batch_size, const std::shared_ptr<ProcessGroup>& group) {
  const NamedTensors data = recorded();
  Metrics metrics;
  for (const TaskColumn& task : {TaskColumn{0, "fav"}, TaskColumn{1, "reply"}}) {
    metrics.insert(metrics.end(), {std::make_shared<AUROC>(task), std::make_shared<RCE>(task),
                                   std::make_shared<NRCE>(task)});
  }
  TrainerOptions options = evaluation_of({{"logits", data.at("logits")},
                                          {"labels", data.at("labels")},
                                          {"weights", data.at("weights")}},
                                         metrics, batch_size);
  options.process_group = group;
  const Scores scores = Trainer(std::move(options)).eval().at("eval");
  REQUIRE(scores.size() == 6);
  for (const auto& score : scores) {
    CAPTURE(score.first);
    CHECK(score.second == doctest::Approx(data.at("scores/" + score.first).item<double>()));
  }
}

double score(const Metric& metric, const Outputs& outputs, const Batch& batch = {}) {
  return metric.compute(metric.tally(outputs, batch)).item<double>();
}

at::Tensor column(const std::vector<float>& values) { return at::tensor(values).unsqueeze(1); }

TEST_CASE("AUROC, RCE and NRCE match PyTorch's, with weights and ties, at any batch size") {
  for (const int64_t batch_size : {1, 7, 60}) check_recorded_scores(batch_size, nullptr);
}

TEST_CASE("AUROC, RCE and NRCE are the same on three ranks") {
  on_ranks(3, [](const std::shared_ptr<ProcessGroup>& group) { check_recorded_scores(29, group); });
}

TEST_CASE("a tally that keeps its samples is not copied whole for every batch") {
  struct Counting : AUROC {
    mutable int64_t copied = 0;
    at::Tensor merge(const at::Tensor& a, const at::Tensor& b) const override {
      copied += a.size(0) + b.size(0);
      return AUROC::merge(a, b);
    }
  };
  constexpr int64_t samples = 512;
  const auto metric = std::make_shared<Counting>();
  const at::Tensor logits = at::arange(samples, at::kFloat).unsqueeze(1);
  Trainer trainer(evaluation_of({{"logits", logits}, {"labels", logits > 99}}, {metric}, 1));
  CHECK(trainer.eval().at("eval").at("AUROC") == 1);
  CHECK(metric->copied < 2 * samples * std::log2(samples));
}

TEST_CASE("a task with one outcome has no score, and the evaluation says so") {
  const auto log = std::make_shared<Recorder>();
  TrainerOptions options = evaluation_of(
      {{"logits", column({1, 2})}, {"labels", column({0, 0})}},
      {std::make_shared<AUROC>(), std::make_shared<RCE>(), std::make_shared<NRCE>()}, 2);
  options.loggers = {log};
  const Scores scores = Trainer(std::move(options)).eval().at("eval");
  for (const char* name : {"AUROC", "RCE", "NRCE"}) CHECK(std::to_string(scores.at(name)) == "nan");
  REQUIRE(log->notices.size() == 1);
  CHECK(log->notices[0].starts_with("'eval' gives no value for AUROC, NRCE, RCE"));
}

TEST_CASE("a logit that is not a number leaves no area under the curve") {
  const at::Tensor logits = column({0, not_a_number});
  CHECK(std::isnan(score(AUROC(), {{"logits", logits}}, {{"labels", column({0, 1})}})));
  CHECK(std::isnan(score(EdgeAUC(), {{"logits", logits}, {"negative_logits", column({-1})}})));
}

TEST_CASE("labels and weights that cannot be meant are errors") {
  const Outputs outputs{{"logits", column({1, 2})}};
  const auto tally = [&](const Batch& batch) { return RCE().tally(outputs, batch); };
  CHECK_FAILS(DataError, "has no labels", tally({{"dense", column({0, 1})}}));
  CHECK_FAILS(DataError, "shape [2, 2]", tally({{"labels", at::ones({2, 2})}}));
  CHECK_FAILS(DataError, "a label is 4.5", tally({{"labels", column({1, 4.5})}}));
  CHECK_FAILS(DataError, "a label is nan", tally({{"labels", column({1, not_a_number})}}));
  CHECK_FAILS(DataError, "weight is -1",
              tally({{"labels", column({0, 1})}, {"weights", at::tensor({1, -1})}}));
}

TEST_CASE("a rank counts the higher candidates, half of the ties, and every NaN") {
  const at::Tensor candidates = at::tensor(std::vector<float>{3, 2, 2, 2, 1}).expand({4, 5});
  const at::Tensor is_second = (at::arange(5) == 1).expand({4, 5});
  const at::Tensor ranks =
      ranks_among(at::tensor(std::vector<float>{9, 2, 0, not_a_number}), candidates, is_second);
  CHECK(ranks.equal(at::tensor({1.0, 3.0, 5.0, 5.0}, at::kDouble)));
  CHECK(score(MRR(), {{"ranks", ranks}}) == doctest::Approx((1 + (1.0 / 3) + 0.2 + 0.2) / 4));
  CHECK(score(HitsAt(2), {{"ranks", ranks}}) == 0.25);
  CHECK(score(HitsAt(3), {{"ranks", ranks}}) == 0.5);
}

TEST_CASE("the AUC of edges is torchmetrics' over all pairs") {
  const NamedTensors data = recorded();
  const at::Tensor logits = data.at("logits").select(1, 0);
  const at::Tensor is_edge = data.at("labels").select(1, 0) > 0;
  const Outputs outputs{{"logits", logits.masked_select(is_edge)},
                        {"negative_logits", logits.masked_select(~is_edge)}};
  CHECK(score(EdgeAUC(), outputs) == doctest::Approx(data.at("scores/AUC").item<double>()));
}

}  // namespace
}  // namespace composer::test::metrics_test
