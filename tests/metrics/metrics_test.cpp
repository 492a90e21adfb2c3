#include <algorithm>
#include <cmath>
#include <cstdint>

#include <torch/nn.h>

#include <composer/base/error.h>
#include <composer/metrics/metrics.h>

#include <tests/support/test.h>

namespace composer::test::metrics_test {
namespace {

using doctest::Approx;

// The score must be `expected` however the samples are cut into batches, an empty one included.
void check_score(const Metric& metric, const at::Tensor& output, const Batch::Value& target,
                 double expected) {
  const Batch whole{{"input", output}, {"target", target}};
  const auto tally = [&](int64_t begin, int64_t end) {
    const Batch batch = whole.slice(begin, std::min(end, whole.samples()));
    return metric.tally({{"logits", batch[0]}, {"predictions", batch[0]}}, batch);
  };
  for (const int64_t size : {1, 3, 7}) {
    INFO(metric.name(), " in batches of ", size);
    at::Tensor total = tally(0, 0);
    for (int64_t i = 0; i < whole.samples(); i += size) {
      total = metric.merge(total, tally(i, i + size));
    }
    CHECK(total.dtype() == at::kDouble);
    CHECK(metric.compute(total).item<double>() == Approx(expected).epsilon(1e-6));
  }
}

// Every row ranks the classes 0, 1, 2.
at::Tensor ranked_logits() { return torch::tensor({0.5, 0.3, 0.2}).log().repeat({6, 1}); }

TEST_CASE("classification metrics leave out ignored labels") {
  const at::Tensor labels = torch::tensor({0, 1, 0, -1, 2, 0});
  check_score(Accuracy(), ranked_logits(), labels, 0.6);
  check_score(Accuracy(2), ranked_logits(), labels, 0.8);
  check_score(Accuracy(5), ranked_logits(), labels, 1);
  check_score(CrossEntropy(), ranked_logits(), labels, -std::log(0.125 * 0.3 * 0.2) / 5);

  const at::Tensor pixels = ranked_logits().view({2, 3, 3}).transpose(1, 2);
  check_score(Accuracy(), pixels, labels.view({2, 3}), 0.6);
}

TEST_CASE("classification metrics weigh mixed labels, and disregard smoothing") {
  const ClassTargets mixed{at::zeros({6}, at::kLong), 0.5, {{at::ones({6}, at::kLong), 0.25}}};
  check_score(Accuracy(), ranked_logits(), mixed, 0.75);
  check_score(CrossEntropy(), ranked_logits(), mixed,
              -((0.75 * std::log(0.5)) + (0.25 * std::log(0.3))));
}

TEST_CASE("probabilities name their likeliest class") {
  const at::Tensor soft = torch::tensor({{0.6, 0.4, 0.0}, {0.1, 0.2, 0.7}}).repeat({3, 1});
  check_score(Accuracy(), ranked_logits(), soft, 0.5);
}

TEST_CASE("a single logit answers yes or no") {
  const at::Tensor logits = torch::tensor({{0.8}, {0.8}, {0.4}, {0.1}}).logit();
  const at::Tensor labels = torch::tensor({1.0, 0.0, 0.0, 0.0});
  check_score(Accuracy(), logits, labels, 0.75);
  check_score(CrossEntropy(), logits, labels, -std::log(0.8 * 0.2 * 0.6 * 0.9) / 4);
}

TEST_CASE("Accuracy is named after its top_k") {
  CHECK(Accuracy().name() == "Accuracy");
  CHECK(Accuracy(5).name() == "Top5Accuracy");
  CHECK_FAILS(ConfigError, "top_k is 0", Accuracy(0));
}

TEST_CASE("regression metrics") {
  const at::Tensor predictions = torch::tensor({{1.5}, {2.0}, {3.0}, {4.0}});
  const at::Tensor targets = torch::tensor({1.0, 2.0, 3.0, 6.0});
  check_score(MeanSquaredError(), predictions, targets, 4.25 / 4);
  check_score(MeanAbsoluteError(), predictions, targets, 2.5 / 4);
  check_score(R2Score(), predictions, targets, 1 - (4.25 / 14));
  check_score(R2Score(), predictions.to(at::kDouble) + 1e9, targets.to(at::kDouble) + 1e9,
              1 - (4.25 / 14));
}

TEST_CASE("R2Score averages its outputs, constant ones too") {
  const at::Tensor targets = torch::tensor({{0.0, 7.0, 7.0}, {4.0, 7.0, 7.0}});
  const at::Tensor predictions = torch::tensor({{1.0, 7.0, 7.0}, {3.0, 7.0, 8.0}});
  check_score(R2Score(), predictions, targets, (0.75 + 1 + 0) / 3);
}

}  // namespace
}  // namespace composer::test::metrics_test
