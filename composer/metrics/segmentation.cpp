#include <composer/metrics/segmentation.h>

#include <memory>
#include <utility>

#include <ATen/ATen.h>

#include <composer/metrics/detail/targets.h>
#include <composer/metrics/dice.h>
#include <composer/metrics/losses.h>
#include <composer/metrics/metrics.h>

namespace composer {
namespace {

/// How often each class occurs among the indices that are chosen. Unlike `bincount`, this does not
/// wait for the device.
at::Tensor histogram(const at::Tensor& indices, const at::Tensor& chosen, int64_t classes) {
  const at::Tensor ones = chosen.flatten().to(at::kLong);
  return ones.new_zeros({classes}).scatter_add(0, indices.flatten().clamp_min(0), ones);
}

/// The batch's targets, with `ignore_index` made negative, which every loss and metric ignores.
ClassTargets targets_of(const Batch& batch, int64_t ignore_index) {
  const auto hide = [&](at::Tensor& labels) {
    if (ignore_index < 0 || labels.is_floating_point()) return;
    const at::Tensor wide = labels.to(at::kLong);
    labels = wide.masked_fill(wide.eq(ignore_index), detail::Labels::ignored);
  };
  ClassTargets targets = batch.class_targets(1);
  hide(targets.labels);
  for (ClassTargets::Mixed& other : targets.mixed) hide(other.labels);
  return targets;
}

/// A metric that also leaves out one label that is not negative.
template <class Base>
class Ignoring : public Base {
 public:
  explicit Ignoring(int64_t ignore_index) : ignore_index_(ignore_index) {}

  at::Tensor tally(const Outputs& outputs, const Batch& batch) const override {
    Batch relabelled = batch;
    relabelled.set(1, targets_of(batch, ignore_index_));
    return Base::tally(outputs, relabelled);
  }

 private:
  int64_t ignore_index_;
};

}  // namespace

// The tally's rows are each class's intersection and union.
at::Tensor MIoU::tally(const Outputs& outputs, const Batch& batch) const {
  const at::Tensor logits = outputs["logits"].detach();
  at::Tensor guesses;
  return detail::mix_over_labels(batch.class_targets(1), logits, [&](const detail::Labels& labels) {
    if (!guesses.defined()) guesses = logits.argmax(1);
    const int64_t classes = logits.size(1);
    const at::Tensor truth =
        labels.values.is_floating_point() ? labels.values.argmax(1) : labels.values;
    const at::Tensor counts = truth.ge(0);
    const at::Tensor hits = histogram(truth, guesses.eq(truth), classes);
    const at::Tensor both = histogram(truth, counts, classes) + histogram(guesses, counts, classes);
    return at::stack({hits, both - hits}).to(at::kDouble);
  });
}

at::Tensor MIoU::compute(const at::Tensor& tally) const {
  return 100 * (tally[0] / tally[1]).nanmean();
}

void SegmenterHparams::describe(Schema& s) {
  s.field("ignore_index", ignore_index, "A label that is ignored, as negative ones always are");
  s.field("cross_entropy_weight", cross_entropy_weight, "Scales the cross-entropy loss")
      .at_least(0);
  s.field("dice_weight", dice_weight, "Scales the dice loss").at_least(0);
  s.check(cross_entropy_weight != 0 || dice_weight != 0, "cross_entropy_weight",
          "there is no loss while dice_weight is 0 too; raise one of them");
}

Segmenter::Segmenter(nn::AnyLayer network, SegmenterHparams hparams)
    : Model(network.module()), forward_(std::move(network)), hparams_(validated(hparams)) {}

Outputs Segmenter::forward(const Batch& batch) { return {{"logits", forward_(batch[0])}}; }

NamedTensors Segmenter::loss(const Outputs& outputs, const Batch& batch) {
  const at::Tensor& logits = outputs["logits"];
  const ClassTargets targets = targets_of(batch, hparams_.ignore_index);
  NamedTensors terms;
  if (hparams_.cross_entropy_weight > 0) {
    terms["cross_entropy"] = hparams_.cross_entropy_weight * cross_entropy(logits, targets);
  }
  if (hparams_.dice_weight > 0) {
    terms["dice"] = hparams_.dice_weight *
                    dice_loss(logits, targets, {.batch = true, .ignore_absent_classes = true});
  }
  return terms;
}

NamedTensors Segmenter::loss_weights(const Batch& batch) const {
  return {{"cross_entropy", targets_of(batch, hparams_.ignore_index).count()}};
}

Metrics Segmenter::metrics() const {
  return {std::make_shared<Ignoring<CrossEntropy>>(hparams_.ignore_index),
          std::make_shared<Ignoring<MIoU>>(hparams_.ignore_index)};
}

}  // namespace composer
