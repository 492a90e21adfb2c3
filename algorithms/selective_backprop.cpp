#include <composer/algorithms/selective_backprop.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include <ATen/ATen.h>
#include <c10/util/ScopeExit.h>
#include <fmt/ranges.h>

#include <composer/algorithms/detail/batch_fields.h>
#include <composer/trainer/detail/forward_context.h>

namespace composer {
namespace {

void require_scalable(at::IntArrayRef sample, double scale) {
  const auto vanishes = [&](int64_t side) { return side * scale < 1; };
  if (sample.size() < 2 || sample.size() > 4 || std::ranges::any_of(sample.slice(1), vanishes)) {
    throw ConfigError(
        "selective_backprop.scale_factor: inputs of shape {} cannot be scaled by {}, which needs "
        "channels and then one to three sides that are long enough; set it to 1",
        sample, scale);
  }
}

at::Tensor shrink(const at::Tensor& inputs, double scale) {
  require_scalable(inputs.sizes().slice(1), scale);
  const std::vector scales(inputs.dim() - 2, scale);
  constexpr bool align_corners = false;
  if (inputs.dim() == 3) return at::upsample_linear1d(inputs, std::nullopt, align_corners, scales);
  if (inputs.dim() == 4)
    return at::upsample_bilinear2d(inputs, std::nullopt, align_corners, scales);
  return at::upsample_trilinear3d(inputs, std::nullopt, align_corners, scales);
}

void check_data(const DataShape& shape, const SelectiveBackpropHparams& hparams) {
  if (hparams.scale_factor == 1 || !detail::is_first_input(hparams.input_key)) return;
  if (shape.labels_per_pixel) {
    throw ConfigError(
        "selective_backprop.scale_factor: this data's masks would not fit smaller images; set it "
        "to 1");
  }
  if (!shape.input.empty()) require_scalable(shape.input, hparams.scale_factor);
}

}  // namespace

void SelectiveBackpropHparams::describe(Schema& s) {
  s.field("start", start, "The part of training after which selection begins")
      .at_least(0)
      .at_most(1);
  s.field("end", end, "The part of training after which it ends").at_least(0).at_most(1);
  s.field("keep", keep, "The fraction of each batch to train on").above(0).at_most(1);
  s.field("scale_factor", scale_factor, "Score inputs that are scaled down by this")
      .above(0)
      .at_most(1);
  s.field("interrupt", interrupt, "Every batch of this many stays whole; 0 for none").at_least(0);
  s.field("input_key", input_key, "The name or position of the inputs to scale down");
  s.field("target_key", target_key, "The name or position of the batch's targets")
      .no_effect("samples are selected from every field");
  s.check(start <= end, "start", "this comes after end; lower it, or raise end");
}

bool should_selective_backprop(double elapsed, int64_t batch_in_epoch,
                               const SelectiveBackpropHparams& hparams) {
  const bool interrupted = hparams.interrupt > 0 && (batch_in_epoch + 1) % hparams.interrupt == 0;
  return hparams.keep < 1 && hparams.start <= elapsed && elapsed < hparams.end && !interrupted;
}

// The first finishers of a race, with exponential times at the weights' rates, are a weighted draw
// without replacement. In logarithms, since the weights underflow when few are kept.
at::Tensor draw_loss_ranks(int64_t samples, double keep, RandomStream& random) {
  if (std::isnan(keep) || keep <= 0 || keep > 1)
    throw ConfigError("keep is {}; it must be in (0, 1]", keep);
  std::vector<double> log_times(samples);
  for (int64_t rank = 0; rank < samples; ++rank) {
    const double log_weight = ((1 / keep) - 1) * std::log((rank + 0.5) / samples);
    log_times[rank] = std::log(-std::log(1 - random.uniform())) - log_weight;
  }
  const auto kept = std::max<int64_t>(1, static_cast<int64_t>(keep * samples));
  return at::tensor(log_times).argsort(/*stable=*/true, 0).slice(0, 0, kept);
}

Batch select_using_loss(Model& model, const Batch& batch, const at::Tensor& ranks,
                        double scale_factor, FieldKey input_key) {
  const at::NoGradGuard no_grad;
  Batch scored = batch;
  if (scale_factor != 1) scored.set(input_key, shrink(batch[input_key], scale_factor));
  const detail::BufferSnapshot buffers(model.network());
  const auto restore = c10::make_scope_exit([&] { buffers.restore(); });
  const at::Tensor losses = model.sample_losses(model.forward(scored), scored);
  const at::Tensor by_loss = losses.argsort(/*stable=*/true, 0);
  return batch.select(detail::select_samples(by_loss, ranks));
}

bool SelectiveBackprop::match(Event event, const State& state) const {
  if (event != Event::after_dataloader) return event == Event::fit_start;
  return should_selective_backprop(state.elapsed_fraction(), state.timestamp.batch_in_epoch,
                                   hparams());
}

void SelectiveBackprop::apply(Event event, State& state) {
  const SelectiveBackpropHparams& h = hparams();
  if (event == Event::fit_start) {
    check_data(state.train_data->shape(), h);
    return;
  }
  const RandomKey key = state.random_key(name());
  RandomStream random(key);
  const int64_t samples = state.batch.samples();
  // BatchNorm needs two samples.
  const double keep = h.keep * samples >= 2 ? h.keep : std::min(1.0, 2.5 / samples);
  const at::Tensor ranks = draw_loss_ranks(samples, keep, random);
  detail::seed_default_generator(state.device, key.with("forward"));
  const detail::Autocast autocast(state);
  state.batch = select_using_loss(*state.model, state.batch, ranks, h.scale_factor, h.input_key);
}

}  // namespace composer
