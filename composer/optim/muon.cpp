#include <composer/optim/muon.h>

#include <algorithm>
#include <cmath>

#include <ATen/ATen.h>

#include <composer/base/detail/text.h>
#include <composer/optim/detail/common_fields.h>

namespace composer {
namespace {

/// Drives the singular values towards 1 with Newton-Schulz steps.
at::Tensor orthogonalised(const at::Tensor& matrix, const MuonHparams& hparams) {
  if (matrix.size(0) > matrix.size(1)) return orthogonalised(matrix.t(), hparams).t();
  const auto [a, b, c] = hparams.ns_coefficients;
  // The steps need little precision, but most CPUs only emulate bf16.
  at::Tensor x = matrix.is_cpu() ? matrix : matrix.to(at::kBFloat16);
  x = x / x.norm().clamp_min(hparams.eps);
  for (int64_t step = 0; step < hparams.ns_steps; ++step) {
    const at::Tensor gram = x.mm(x.t());
    x = at::addmm(x, at::addmm(gram, gram, gram, b, c), x, a);
  }
  return x;
}

double scale_for(const at::Tensor& matrix, MuonScaling scaling) {
  const auto rows = static_cast<double>(matrix.size(0));
  const auto columns = static_cast<double>(matrix.size(1));
  if (scaling == MuonScaling::original) return std::sqrt(std::max(1.0, rows / columns));
  return 0.2 * std::sqrt(std::max(rows, columns));
}

}  // namespace

void MuonHparams::describe(Schema& s) {
  detail::describe_lr(s, lr);
  detail::describe_weight_decay(s, weight_decay);
  s.field("momentum", momentum, "The share of the running mean that each step keeps")
      .at_least(0)
      .below(1);
  s.field("nesterov", nesterov, "Look one step ahead");
  s.field("ns_coefficients", ns_coefficients, "Of the polynomial that orthogonalises");
  s.field("ns_steps", ns_steps, "How often it is applied").at_least(1).below(100);
  s.field("eps", eps, "The least norm that a matrix is divided by").above(0);
  s.field("adjust_lr_fn", adjust_lr_fn, "How a matrix's rate follows from its shape");
  s.field("adamw_match", adamw_match,
          "Patterns of matrices to leave to AdamW, such as embeddings and the head");
  s.field("adamw_lr_ratio", adamw_lr_ratio, "AdamW's learning rate, as a multiple of lr")
      .at_least(0);
  s.field("adamw_betas", adamw_betas, "AdamW's betas").at_least(0).below(1);
  s.field("adamw_eps", adamw_eps, "AdamW's eps").at_least(0);
  s.mixin(grouping);
}

Muon::Muon(const MuonHparams& settings, const Context& context)
    : Plugin(settings),
      adamw_({.betas = settings.adamw_betas, .eps = settings.adamw_eps}, context) {}

Rates Muon::rates() const {
  return {.lr = hparams().lr, .initial_lr = hparams().lr, .weight_decay = hparams().weight_decay};
}

void Muon::update(std::span<Parameter* const> parameters, const Rates& group) const {
  std::vector<Parameter*> rest;
  for (Parameter* parameter : parameters) {
    if (is_for_adamw(*parameter)) {
      rest.push_back(parameter);
    } else {
      update_matrix(*parameter, group);
    }
  }
  const double ratio = hparams().adamw_lr_ratio;
  if (!rest.empty()) {
    adamw_.update(rest, {group.lr * ratio, group.initial_lr * ratio, group.weight_decay});
  }
}

bool Muon::is_for_adamw(const Parameter& parameter) const {
  return parameter.value.dim() < 2 || std::ranges::any_of(
                                          hparams().adamw_match,
                                          [&](const std::string& pattern) {
                                            return detail::matches_glob(pattern, parameter.name);
                                          });
}

void Muon::update_matrix(const Parameter& parameter, const Rates& group) const {
  const at::Tensor& weight = parameter.value;
  const at::Tensor& mean = parameter.moments.front();
  mean.lerp_(weight.grad(), 1 - hparams().momentum);
  const at::Tensor own = hparams().nesterov ? weight.grad().lerp(mean, hparams().momentum) : mean;
  // Each row of the result depends on all rows.
  const auto& shard = parameter.shard;
  const at::Tensor direction = (shard ? shard->join(own) : own).flatten(1);
  const at::Tensor step = orthogonalised(direction, hparams());
  weight.mul_(1 - (group.lr * group.weight_decay));
  weight.add_((shard ? shard->cut(step) : step).reshape(weight.sizes()),
              -group.lr * scale_for(direction, hparams().adjust_lr_fn));
}

}  // namespace composer
