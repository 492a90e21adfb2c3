#include <composer/embedding/table.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <fmt/ranges.h>

#include <composer/base/error.h>
#include <composer/embedding/detail/row_kernels.h>
#include <composer/embedding/detail/row_uses.h>
#include <composer/embedding/detail/tasks.h>
#include <composer/kernels/id_range.h>

namespace composer {
namespace {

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

  const auto fits = [](const Share& share, int64_t total) {
    return share.total == total && share.begin >= 0 && share.size() >= 0 && share.end <= total;
  };
  const auto& part = options.part;
  require(!part || (fits(part->rows, options.num_embeddings) &&
                    fits(part->columns, options.embedding_dim) && part->columns.size() > 0),
          "its part must lie within it, and have a column");
}

at::Tensor allocate_rows(const EmbeddingTableOptions& options, at::IntArrayRef shape,
                         at::ScalarType type) try {
  return at::empty(shape, type);
} catch (const OutOfMemoryError& error) {
  throw OutOfMemoryError(
      "the table '{}' is too large ({}); shrink it, give it an optimizer with less state, or "
      "divide it among more machines",
      options.name, error.what());
}

/// Each is keyed by its place, so that a part starts as it would in the whole table.
template <class Weight>
at::Tensor first_weights(const EmbeddingTableOptions& options, const TablePart& part) {
  const int64_t width = part.columns.size();
  at::Tensor weight =
      allocate_rows(options, {part.rows.size(), width}, c10::CppTypeToScalarType<Weight>::value);
  auto* const first = weight.mutable_data_ptr<Weight>();
  const RandomKey key = options.key.with(options.name).with("weights");
  const float scale = 0x1p-31F / std::sqrt(static_cast<float>(options.num_embeddings));
  const auto draw_rows = [&](int64_t begin, int64_t end) {
    Weight* next = first + ((begin - part.rows.begin) * width);
    for (int64_t row = begin; row < end; ++row) {
      const uint64_t row_bits = key.with(row).bits();
      for (int64_t column = part.columns.begin; column < part.columns.end; ++column) {
        const auto draw = static_cast<int32_t>(RandomKey(row_bits + column).bits());
        *next++ = static_cast<float>(draw) * scale;
      }
    }
  };
  at::parallel_for(part.rows.begin, part.rows.end, /*grain_size=*/1024, draw_rows);
  return weight;
}

float* floats_of(const at::Tensor& tensor) {
  return tensor.defined() ? tensor.mutable_data_ptr<float>() : nullptr;
}

detail::TableRows rows_of(const EmbeddingTable& table) {
  const at::Tensor& weight = table.weight();
  return {weight.mutable_data_ptr(), weight.scalar_type() == at::kHalf, weight.size(1),
          table.part().rows.begin, table.part().columns.begin};
}

detail::BagList list_of(const JaggedTensor& bags, Pooling pooling) {
  const at::Tensor& offsets = bags.offsets();
  return {{offsets.const_data_ptr<int64_t>(), static_cast<size_t>(offsets.numel())},
          bags.values().const_data_ptr<int64_t>(),
          floats_of(bags.weights()),
          pooling == Pooling::mean};
}

/// Whether the kernels can reach it as rows of floats.
bool has_plain_rows(const at::Tensor& matrix) {
  return matrix.is_cpu() && matrix.scalar_type() == at::kFloat && matrix.layout() == at::kStrided &&
         (matrix.stride(1) == 1 || matrix.size(1) == 1);
}

/// A table's columns of a wide gradient fall into few of a cache's sets. Points the lookups whose
/// rows each piece will read several times at packed copies, which it returns.
std::vector<std::vector<float>> pack_reread(std::span<detail::BagGradients> lookups, int64_t width,
                                            int64_t pieces) {
  constexpr int64_t least_reads = 4;
  std::vector<std::vector<float>> copies;
  for (auto& [bags, gradient, stride] : lookups) {
    if (stride <= width || bags.offsets.back() < least_reads * bags.size() * pieces) continue;
    float* const packed = copies.emplace_back(bags.size() * width).data();
    for (int64_t bag = 0; bag < bags.size(); ++bag) {
      std::copy_n(gradient + (bag * stride), width, packed + (bag * width));
    }
    gradient = packed;
    stride = width;
  }
  return copies;
}

detail::RowStep row_step(const EmbeddingTable& table, double lr) {
  const EmbeddingTableOptions& options = table.options();
  const RowOptimizer& optimizer = options.optimizer;
  const auto correction = [&](double beta) {
    return is_adam(optimizer.rule) ? 1 / (1 - std::pow(beta, table.steps())) : 1;
  };
  return {.rule = optimizer.rule,
          .gradient_columns = table.gradient_columns(),
          .first_moment = floats_of(table.first_moment()),
          .second_moment = floats_of(table.second_moment()),
          .lr = static_cast<float>(lr * correction(optimizer.betas[0])),
          .eps = static_cast<float>(optimizer.eps),
          .first_share = static_cast<float>(1 - optimizer.betas[0]),
          .second_share = static_cast<float>(1 - optimizer.betas[1]),
          .root_scale = static_cast<float>(std::sqrt(correction(optimizer.betas[1]))),
          .rounding = options.key.with(options.name).with("rounding").with(table.steps())};
}

}  // namespace

EmbeddingTable::EmbeddingTable(EmbeddingTableOptions options) : options_(std::move(options)) {
  check(options_);
  part_ = options_.part.value_or(
      TablePart{share_of(options_.num_embeddings, 0, 1), share_of(options_.embedding_dim, 0, 1)});
  weight_ = options_.data_type == TableType::fp16 ? first_weights<at::Half>(options_, part_)
                                                  : first_weights<float>(options_, part_);
}

Share EmbeddingTable::gradient_columns() const {
  return is_rowwise(options_.optimizer.rule) ? share_of(part_.columns.total, 0, 1) : part_.columns;
}

void EmbeddingTable::prepare_moments() {
  const RowRule rule = options_.optimizer.rule;
  if (is_adam(rule) && !first_moment_.defined()) {
    first_moment_ = allocate_rows(options_, weight_.sizes(), at::kFloat).zero_();
  }
  if (rule != RowRule::sgd && !second_moment_.defined()) {
    second_moment_ =
        allocate_rows(options_, {weight_.size(0), is_rowwise(rule) ? 1 : weight_.size(1)},
                      at::kFloat)
            .zero_();
  }
}

void EmbeddingTable::set_steps(int64_t steps) {
  if (steps < 0) {
    throw Error("the table '{}': steps must be at least 0, not {}", options_.name, steps);
  }
  steps_ = steps;
}

JaggedTensor EmbeddingTable::checked(const JaggedTensor& bags) const {
  const at::Tensor& ids = bags.values();
  if (!ids.is_cpu() || ids.dim() != 1 ||
      !at::isIntegralType(ids.scalar_type(), /*includeBool=*/false)) {
    throw Error("the feature '{}' must be a vector of integers on the CPU, but is {} of {} on {}",
                options_.name, ids.sizes(), at::toString(ids.scalar_type()), ids.device().str());
  }
  JaggedTensor plain = bags.with_values(ids.to(at::kLong).contiguous());
  if (const auto stray = kernels::id_outside(plain.values(), part_.rows.begin, part_.rows.end)) {
    throw Error("the feature '{}' has the id {}, but its table has only the rows {} to {}; {}",
                options_.name, *stray, part_.rows.begin, part_.rows.end - 1,
                *stray < 0 ? "leave missing ids out of their bags" : "raise num_embeddings");
  }
  if (!bags.weights().defined()) return plain;
  if (options_.pooling == Pooling::mean) {
    throw Error("the feature '{}' has weights, which need the pooling sum", options_.name);
  }
  return plain.with_weights(bags.weights().detach().to(at::kCPU, at::kFloat).contiguous());
}

at::Tensor EmbeddingTable::lookup(const JaggedTensor& bags) const {
  const Lookup only{this, bags, at::empty({bags.rows(), weight_.size(1)}, at::kFloat)};
  lookup_all({&only, 1});
  return only.pooled;
}

void EmbeddingTable::lookup_all(std::span<const Lookup> lookups) {
  struct Job {
    JaggedTensor bags;
    detail::BagList list;
    detail::TableRows rows;
    float* pooled;
    int64_t stride;
  };
  std::vector<Job> jobs;
  std::vector<int64_t> ids;
  for (const auto& [table, bags, pooled] : lookups) {
    const int64_t width = table->weight_.size(1);
    if (!pooled.sizes().equals({bags.rows(), width}) || !has_plain_rows(pooled) ||
        (bags.rows() > 1 && pooled.stride(0) < width)) {
      throw Error("the lookup of '{}' needs float32 rows of [{}, {}] on the CPU to fill",
                  table->options_.name, bags.rows(), width);
    }
    const JaggedTensor plain = table->checked(bags);
    jobs.push_back({plain, list_of(plain, table->options_.pooling), rows_of(*table),
                    floats_of(pooled), pooled.stride(0)});
    ids.push_back(plain.values().numel());
  }
  detail::run_tasks(ids, /*tasks_per_thread=*/8, /*most_pieces=*/max_rows, [&](const auto& task) {
    const Job& job = jobs[task.table];
    const Share bags = share_of(job.list.size(), task.index, task.count);
    detail::BagList list = job.list;
    list.offsets = list.offsets.subspan(bags.begin, bags.size() + 1);
    detail::pool_bags(job.rows, list, job.pooled + (bags.begin * job.stride), job.stride);
  });
}

void EmbeddingTable::accumulate(const JaggedTensor& bags, const at::Tensor& gradient) {
  // Callers refill their buffers, and the step writes wherever the ids then point.
  const auto copy = [](const at::Tensor& data) { return data.defined() ? data.clone() : data; };
  accumulate_views(bags.map(copy), copy(gradient));
}

void EmbeddingTable::accumulate_views(const JaggedTensor& bags, const at::Tensor& gradient) {
  if (!gradient.defined()) {
    throw Error("the lookup of '{}' has no gradient; call requires_grad_() on it, then backward()",
                options_.name);
  }
  const int64_t width = gradient_columns().size();
  if (!gradient.sizes().equals({bags.rows(), width})) {
    throw Error("the lookup of '{}' is [{}, {}], but its gradient is {}", options_.name,
                bags.rows(), width, gradient.sizes());
  }
  const at::Tensor values = gradient.detach();
  pending_.push_back({checked(bags), has_plain_rows(values)
                                         ? values
                                         : at::empty(values.sizes(), at::kFloat).copy_(values)});
}

void EmbeddingTable::step(double lr) {
  const Step only{this, lr};
  step_all({&only, 1});
}

void EmbeddingTable::step_all(std::span<const Step> steps) {
  // All that can fail comes before the first change.
  for (const auto& [table, lr] : steps) {
    if (!std::isfinite(lr) || lr < 0) {
      throw ConfigError("the table '{}': lr must be at least 0, not {}", table->options_.name, lr);
    }
    table->prepare_moments();
  }
  struct Job {
    detail::TableRows rows;
    detail::RowStep step;
    std::vector<detail::BagGradients> lookups;
  };
  std::vector<Job> jobs;
  std::vector<int64_t> ids;
  for (const auto& [table, lr] : steps) {
    ++table->steps_;
    jobs.push_back({rows_of(*table), row_step(*table, lr)});
    ids.push_back(0);
    for (const auto& [bags, gradient] : table->pending_) {
      jobs.back().lookups.push_back(
          {list_of(bags, table->options_.pooling), floats_of(gradient), gradient.stride(0)});
      ids.back() += bags.values().numel();
    }
  }
  // Each piece of a table reads all its ids, so it has no more pieces than there are threads.
  detail::run_tasks(ids, /*tasks_per_thread=*/4, at::get_num_threads(), [&](const auto& task) {
    auto [rows, step, lookups] = jobs[task.table];
    const auto copies = pack_reread(lookups, step.gradient_columns.size(), task.count);
    const Share& held = steps[task.table].table->part_.rows;
    detail::update_rows(rows, step, detail::sorted_uses(lookups, held, {task.index, task.count}));
  });
  for (const Step& step : steps) step.table->pending_.clear();
}

}  // namespace composer
