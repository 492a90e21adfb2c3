#include <composer/embedding/table.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Parallel.h>
#include <fmt/ranges.h>

#include <composer/base/divide_up.h>
#include <composer/base/error.h>
#include <composer/embedding/detail/row_kernels.h>
#include <composer/embedding/detail/row_uses.h>
#include <composer/kernels/id_range.h>

namespace composer {
namespace {

constexpr int64_t least_ids_per_thread = 1024;
constexpr int64_t rows_per_draw = 4096;

void check(const EmbeddingTableOptions& options) {
  const auto require = [&](bool holds, const std::string& rule) {
    if (!holds) throw ConfigError("the table '{}': {}", options.name, rule);
  };
  const auto require_size = [&](std::string_view key, int64_t size, int64_t most) {
    require(size >= 1 && size <= most,
            fmt::format("{} must be from 1 to {}, not {}", key, most, size));
  };
  require_size("num_embeddings", options.num_embeddings, EmbeddingTable::max_rows);
  require_size("embedding_dim", options.embedding_dim, EmbeddingTable::max_width);

  const auto& [rule, eps, betas] = options.optimizer;
  require(eps >= 0, "eps must be at least 0");
  require(std::ranges::all_of(betas, [](double beta) { return beta >= 0 && beta < 1; }),
          "betas must be at least 0 and below 1");
  require(rule != RowRule::sgd || eps == RowOptimizer().eps, "sgd has no eps; remove it");
  require(is_adam(rule) || betas == RowOptimizer().betas, "only Adam has betas; remove them");
}

at::Tensor first_weights(const EmbeddingTableOptions& options) {
  const int64_t rows = options.num_embeddings;
  const double bound = 1 / std::sqrt(static_cast<double>(rows));
  at::Tensor weight = at::empty({rows, options.embedding_dim},
                                options.data_type == TableType::fp16 ? at::kHalf : at::kFloat);
  const RandomKey key = options.key.with(options.name).with("weights");
  at::parallel_for(0, divide_up(rows, rows_per_draw), 1, [&](int64_t begin, int64_t end) {
    // The caller's inference mode does not reach this thread, and would forbid the writes.
    const c10::InferenceMode same_mode(weight.is_inference());
    for (int64_t draw = begin; draw < end; ++draw) {
      weight.slice(0, draw * rows_per_draw, (draw + 1) * rows_per_draw)
          .uniform_(-bound, bound, at::detail::createCPUGenerator(key.with(draw).bits()));
    }
  });
  return weight;
}

float* floats_of(const at::Tensor& tensor) {
  return tensor.defined() ? tensor.mutable_data_ptr<float>() : nullptr;
}

detail::TableRows rows_of(const at::Tensor& weight) {
  return {weight.mutable_data_ptr(), weight.scalar_type() == at::kHalf, weight.size(1)};
}

detail::BagList list_of(const Bags& bags, Pooling pooling) {
  const at::Tensor& offsets = bags.ids.offsets();
  return {{offsets.const_data_ptr<int64_t>(), static_cast<size_t>(offsets.numel())},
          bags.ids.values().const_data_ptr<int64_t>(),
          floats_of(bags.weights),
          pooling == Pooling::mean};
}

int64_t threads_for(int64_t ids) {
  return std::clamp<int64_t>(ids / least_ids_per_thread, 1, at::get_num_threads());
}

}  // namespace

EmbeddingTable::EmbeddingTable(EmbeddingTableOptions options) : options_(std::move(options)) {
  check(options_);
  weight_ = first_weights(options_);
  const RowRule rule = options_.optimizer.rule;
  if (is_adam(rule)) first_moment_ = at::zeros(weight_.sizes(), at::kFloat);
  if (rule != RowRule::sgd) {
    second_moment_ =
        at::zeros({weight_.size(0), is_rowwise(rule) ? 1 : weight_.size(1)}, at::kFloat);
  }
}

Bags EmbeddingTable::checked(const Bags& bags) const {
  const at::Tensor& ids = bags.ids.values();
  if (!ids.is_cpu() || ids.dim() != 1 ||
      !at::isIntegralType(ids.scalar_type(), /*includeBool=*/false)) {
    throw Error("the feature '{}' must be a vector of integers on the CPU, but is {} of {} on {}",
                options_.name, ids.sizes(), at::toString(ids.scalar_type()), ids.device().str());
  }
  Bags plain{bags.ids};
  if (ids.scalar_type() != at::kLong || !ids.is_contiguous()) {
    plain.ids = bags.ids.with_values(ids.to(at::kLong).contiguous());
  }
  if (const auto stray = kernels::id_outside(plain.ids.values(), options_.num_embeddings)) {
    throw Error("the feature '{}' has the id {}, but its table has only the rows 0 to {}; {}",
                options_.name, *stray, options_.num_embeddings - 1,
                *stray < 0 ? "leave missing ids out of their bags" : "raise num_embeddings");
  }
  if (!bags.weights.defined()) return plain;
  if (options_.pooling == Pooling::mean) {
    throw Error("the feature '{}' has weights, which need the pooling sum", options_.name);
  }
  if (bags.weights.sizes() != ids.sizes()) {
    throw Error("the feature '{}' has {} ids, but weights of {}; give one for each", options_.name,
                ids.size(0), bags.weights.sizes());
  }
  plain.weights = bags.weights.detach().to(at::kCPU, at::kFloat).contiguous();
  return plain;
}

at::Tensor EmbeddingTable::lookup(const Bags& bags) const {
  const Bags plain = checked(bags);
  const detail::BagList list = list_of(plain, options_.pooling);
  const detail::TableRows rows = rows_of(weight_);
  at::Tensor pooled = at::empty({list.size(), rows.width}, at::kFloat);
  float* const output = floats_of(pooled);
  const int64_t grain = divide_up(list.size(), threads_for(list.offsets.back()));
  at::parallel_for(0, list.size(), grain, [&](int64_t begin, int64_t end) {
    detail::BagList part = list;
    part.offsets = list.offsets.subspan(begin, end - begin + 1);
    detail::pool_bags(rows, part, output + (begin * rows.width));
  });
  return pooled;
}

void EmbeddingTable::accumulate(const Bags& bags, const at::Tensor& gradient) {
  if (!gradient.defined()) {
    throw Error("the lookup of '{}' has no gradient; call requires_grad_() on it, then backward()",
                options_.name);
  }
  if (!gradient.sizes().equals({bags.ids.rows(), options_.embedding_dim})) {
    throw Error("the lookup of '{}' is [{}, {}], but its gradient is {}", options_.name,
                bags.ids.rows(), options_.embedding_dim, gradient.sizes());
  }
  // Callers refill their buffers, and the step writes wherever the ids then point.
  const Bags plain = checked(bags);
  pending_.push_back({{plain.ids.with_values(plain.ids.values().clone()),
                       plain.weights.defined() ? plain.weights.clone() : at::Tensor()},
                      at::empty(gradient.sizes(), at::kFloat).copy_(gradient.detach())});
}

void EmbeddingTable::set_steps(int64_t steps) {
  if (steps < 0) {
    throw Error("the table '{}': steps must be at least 0, not {}", options_.name, steps);
  }
  steps_ = steps;
}

void EmbeddingTable::step(double lr) {
  if (!std::isfinite(lr) || lr < 0) {
    throw ConfigError("the table '{}': lr must be at least 0, not {}", options_.name, lr);
  }
  std::vector<detail::BagGradients> lookups;
  int64_t ids = 0;
  for (const auto& [bags, gradient] : pending_) {
    lookups.push_back({list_of(bags, options_.pooling), floats_of(gradient), gradient.stride(0)});
    ids += bags.ids.values().numel();
  }

  ++steps_;
  const RowOptimizer& optimizer = options_.optimizer;
  const auto correction = [&](double beta) {
    return is_adam(optimizer.rule) ? 1 / (1 - std::pow(beta, steps_)) : 1;
  };
  const detail::RowStep step{
      .rule = optimizer.rule,
      .first_moment = floats_of(first_moment_),
      .second_moment = floats_of(second_moment_),
      .lr = static_cast<float>(lr * correction(optimizer.betas[0])),
      .eps = static_cast<float>(optimizer.eps),
      .first_share = static_cast<float>(1 - optimizer.betas[0]),
      .second_share = static_cast<float>(1 - optimizer.betas[1]),
      .root_scale = static_cast<float>(std::sqrt(correction(optimizer.betas[1]))),
      .rounding = options_.key.with(options_.name).with("rounding").with(steps_)};

  const detail::TableRows rows = rows_of(weight_);
  const int64_t shares = threads_for(ids);
  at::parallel_for(0, shares, 1, [&](int64_t begin, int64_t end) {
    for (int64_t share = begin; share < end; ++share) {
      detail::update_rows(rows, step,
                          detail::sorted_uses(lookups, options_.num_embeddings, {share, shares}));
    }
  });
  pending_.clear();
}

}  // namespace composer
