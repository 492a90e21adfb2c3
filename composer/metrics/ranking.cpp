#include <composer/metrics/ranking.h>

#include <limits>

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <composer/base/error.h>

namespace composer {
namespace {

bool has_ranks(const Outputs& outputs) { return outputs.all().contains("ranks"); }

at::Tensor count_of(const at::Tensor& values) { return values.new_full({}, values.numel()); }

}  // namespace

at::Tensor ranks_among(const at::Tensor& scores, const at::Tensor& candidates,
                       const at::Tensor& left_out) {
  const at::Tensor own = scores.unsqueeze(1);
  const auto count_unless = [&](const at::Tensor& passed) {
    return candidates.size(1) - (passed | left_out).sum(1).to(at::kDouble);
  };
  return 1 + ((count_unless(candidates < own) + count_unless(candidates <= own)) / 2);
}

at::Tensor MRR::tally(const Outputs& outputs, const Batch& /*batch*/) const {
  if (!has_ranks(outputs)) return at::empty({0}, at::kDouble);
  const at::Tensor ranks = outputs["ranks"].to(at::kDouble);
  return tally_of(ranks.reciprocal().sum(), count_of(ranks));
}

HitsAt::HitsAt(int64_t k) : k_(k) {
  if (k < 1) throw ConfigError("HitsAt's k is {}; it must be at least 1", k);
}

std::string HitsAt::name() const { return fmt::format("HitsAt{}", k_); }

at::Tensor HitsAt::tally(const Outputs& outputs, const Batch& /*batch*/) const {
  if (!has_ranks(outputs)) return at::empty({0}, at::kDouble);
  const at::Tensor ranks = outputs["ranks"].to(at::kDouble);
  return tally_of((ranks <= k_).sum(), count_of(ranks));
}

at::Tensor EdgeAUC::tally(const Outputs& outputs, const Batch& /*batch*/) const {
  const at::Tensor positives = outputs["logits"].detach().flatten().to(at::kDouble).contiguous();
  const at::Tensor negatives =
      std::get<0>(outputs["negative_logits"].detach().flatten().to(at::kDouble).sort());
  const at::Tensor below = at::searchsorted(negatives, positives);
  const at::Tensor up_to =
      at::searchsorted(negatives, positives, /*out_int32=*/false, /*right=*/true);
  const at::Tensor shares = (below + up_to).sum().to(at::kDouble) / (2 * negatives.numel());
  // A NaN would be sorted like any value.
  return tally_of(at::where(positives.isnan().any() | negatives.isnan().any(),
                            std::numeric_limits<double>::quiet_NaN(), shares),
                  count_of(positives));
}

}  // namespace composer
