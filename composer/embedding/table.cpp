#include <composer/embedding/table.h>

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <fmt/ranges.h>

#include <composer/base/error.h>
#include <composer/embedding/detail/gpu_rows.h>
#include <composer/embedding/detail/row_kernels.h>
#include <composer/embedding/detail/row_uses.h>
#include <composer/embedding/detail/tasks.h>
#include <composer/kernels/detail/upload.h>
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
  require(detail::is_adam(rule) || betas == RowOptimizer().betas,
          "only Adam has betas; remove them");

  const auto fits = [](const Share& share, int64_t total) {
    return share.total == total && share.begin >= 0 && share.size() >= 0 && share.end <= total;
  };
  const auto& part = options.part;
  require(!part || (fits(part->rows, options.num_embeddings) &&
                    fits(part->columns, options.embedding_dim) && part->columns.size() > 0),
          "its part must lie within it, and have a column");
}

at::Tensor allocate_rows(const EmbeddingTableOptions& options, at::IntArrayRef shape,
                         at::ScalarType type, at::Device device) try {
  return at::empty(shape, at::dtype(type).device(device));
} catch (const c10::OutOfMemoryError& error) {
  throw OutOfMemoryError(
      "the table '{}' is too large for the GPU ({}); set keep_on_cpu beside the tables, give it an "
      "optimizer with less state, or divide it among more ranks",
      options.name, error.what_without_backtrace());
} catch (const OutOfMemoryError& error) {
  throw OutOfMemoryError(
      "the table '{}' is too large ({}); shrink it, give it an optimizer with less state, or "
      "divide it among more machines",
      options.name, error.what());
}

/// Each is keyed by its place, so that a part starts as it would in the whole table.
template <class Weight>
void draw_weights(const EmbeddingTableOptions& options, const TablePart& part,
                  const at::Tensor& weight) {
  const int64_t width = part.columns.size();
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
}

at::Tensor first_weights(const EmbeddingTableOptions& options, const TablePart& part) {
  const bool is_half = options.data_type == TableType::fp16;
  const auto draw = is_half ? draw_weights<at::Half> : draw_weights<float>;
  const auto& [rows, columns] = part;
  at::Tensor weight = allocate_rows(options, {rows.size(), columns.size()},
                                    is_half ? at::kHalf : at::kFloat, options.device);
  if (weight.is_cpu()) {
    draw(options, part, weight);
    return weight;
  }
  // A block at a time, since the CPU may have no room for the table.
  constexpr int64_t block_numbers = 1 << 22;
  for (int64_t first = rows.begin;
       const at::Tensor& block : weight.split(block_numbers / columns.size())) {
    const at::Tensor drawn = at::empty(block.sizes(), block.scalar_type());
    draw(options, {{first, first + block.size(0), rows.total}, columns}, drawn);
    block.copy_(drawn);
    first += block.size(0);
  }
  return weight;
}

float* floats_of(const at::Tensor& tensor) {
  return tensor.defined() ? tensor.mutable_data_ptr<float>() : nullptr;
}

detail::BagList list_of(const JaggedTensor& bags, Pooling pooling) {
  const at::Tensor& offsets = bags.offsets();
  return {{offsets.const_data_ptr<int64_t>(), static_cast<size_t>(offsets.numel())},
          bags.values().const_data_ptr<int64_t>(),
          floats_of(bags.weights()),
          pooling == Pooling::mean};
}

/// Whether the kernels can reach it as rows of floats.
bool has_plain_rows(const at::Tensor& matrix, at::Device device) {
  return matrix.device() == device && matrix.scalar_type() == at::kFloat &&
         matrix.layout() == at::kStrided && (matrix.stride(1) == 1 || matrix.size(1) == 1);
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
    return detail::is_adam(optimizer.rule) ? 1 / (1 - std::pow(beta, table.steps())) : 1;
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
  weight_ = first_weights(options_, part_);
  options_.device = weight_.device();
}

void EmbeddingTable::to(at::Device device) {
  if (device == options_.device) return;
  const auto moved = [&](const at::Tensor& rows) {
    if (!rows.defined()) return rows;
    return allocate_rows(options_, rows.sizes(), rows.scalar_type(), device).copy_(rows);
  };
  // All or none, if the memory runs out.
  std::tie(weight_, first_moment_, second_moment_) =
      std::tuple(moved(weight_), moved(first_moment_), moved(second_moment_));
  options_.device = weight_.device();
  zero_grad();
}

Share EmbeddingTable::gradient_columns() const {
  return detail::is_rowwise(options_.optimizer.rule) ? share_of(part_.columns.total, 0, 1)
                                                     : part_.columns;
}

void EmbeddingTable::prepare_moments() {
  const RowRule rule = options_.optimizer.rule;
  if (detail::is_adam(rule) && !first_moment_.defined()) {
    first_moment_ = allocate_rows(options_, weight_.sizes(), at::kFloat, options_.device).zero_();
  }
  if (rule != RowRule::sgd && !second_moment_.defined()) {
    second_moment_ =
        allocate_rows(options_, {weight_.size(0), detail::is_rowwise(rule) ? 1 : weight_.size(1)},
                      at::kFloat, options_.device)
            .zero_();
  }
}

void EmbeddingTable::set_steps(int64_t steps) {
  if (steps < 0) {
    throw Error("the table '{}': steps must be at least 0, not {}", options_.name, steps);
  }
  steps_ = steps;
}

JaggedTensor EmbeddingTable::checked(const JaggedTensor& bags, GpuIds gpu_ids) const {
  const at::Device device = options_.device;
  const at::Tensor& ids = bags.values();
  if ((!ids.is_cpu() && ids.device() != device) || ids.dim() != 1 ||
      !at::isIntegralType(ids.scalar_type(), /*includeBool=*/false)) {
    throw Error("the feature '{}' must be a vector of integers on the CPU{}, but is {} of {} on {}",
                options_.name, device.is_cpu() ? "" : " or " + device.str(), ids.sizes(),
                at::toString(ids.scalar_type()), ids.device().str());
  }
  JaggedTensor plain = bags.with_values(ids.to(at::kLong).contiguous());
  const at::Tensor readable = gpu_ids == GpuIds::check ? plain.values().cpu() : plain.values();
  if (const auto stray = kernels::id_outside(readable, part_.rows.begin, part_.rows.end)) {
    throw Error("the feature '{}' has the id {}, but its table has only the rows {} to {}; {}",
                options_.name, *stray, part_.rows.begin, part_.rows.end - 1,
                *stray < 0 ? "leave missing ids out of their bags" : "raise num_embeddings");
  }
  plain = plain.with_values(detail::upload(plain.values(), device));
  if (!bags.weights().defined()) return plain;
  if (options_.pooling == Pooling::mean) {
    throw Error("the feature '{}' has weights, which need the pooling sum", options_.name);
  }
  return plain.with_weights(
      detail::upload(bags.weights().detach().to(at::kFloat), device).contiguous());
}

at::Tensor EmbeddingTable::lookup(const JaggedTensor& bags) const {
  const Lookup only{this, bags,
                    at::empty({bags.rows(), weight_.size(1)}, weight_.options().dtype(at::kFloat))};
  lookup_all({&only, 1});
  return only.pooled;
}

void EmbeddingTable::lookup_all(std::span<const Lookup> lookups) {
  lookup_all(lookups, GpuIds::check);
}

void EmbeddingTable::lookup_all(std::span<const Lookup> lookups, GpuIds gpu_ids) {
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
    const at::Device device = table->options_.device;
    if (!pooled.sizes().equals({bags.rows(), width}) || !has_plain_rows(pooled, device) ||
        (bags.rows() > 1 && pooled.stride(0) < width)) {
      throw Error("the lookup of '{}' needs float32 rows of [{}, {}] on {} to fill",
                  table->options_.name, bags.rows(), width,
                  device.is_cpu() ? "the CPU" : device.str());
    }
    const JaggedTensor plain = table->checked(bags, gpu_ids);
    if (!device.is_cpu()) {
      detail::pool_on_gpu(*table, plain, pooled);
      continue;
    }
    jobs.push_back({plain, list_of(plain, table->options_.pooling), detail::rows_of(*table),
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
  accumulate_views(bags, gradient, GpuIds::check);
}

void EmbeddingTable::accumulate_views(const JaggedTensor& bags, const at::Tensor& gradient,
                                      GpuIds gpu_ids) {
  if (!gradient.defined()) {
    throw Error("the lookup of '{}' has no gradient; call requires_grad_() on it, then backward()",
                options_.name);
  }
  const int64_t width = gradient_columns().size();
  if (!gradient.sizes().equals({bags.rows(), width})) {
    throw Error("the lookup of '{}' is [{}, {}], but its gradient is {}", options_.name,
                bags.rows(), width, gradient.sizes());
  }
  at::Tensor values = detail::upload(gradient.detach(), options_.device);
  if (!has_plain_rows(values, options_.device)) {
    values = at::empty(values.sizes(), weight_.options().dtype(at::kFloat)).copy_(values);
  }
  pending_.push_back({checked(bags, gpu_ids), values});
}

void EmbeddingTable::step(double lr) {
  const Step only{this, lr};
  step_all({&only, 1});
}

void EmbeddingTable::step_all(std::span<const Step> steps) {
  // All that can fail comes before the first change, but for a GPU that runs out of memory.
  for (const auto& [table, lr] : steps) {
    if (!std::isfinite(lr) || lr < 0) {
      throw ConfigError("the table '{}': lr must be at least 0, not {}", table->options_.name, lr);
    }
    table->prepare_moments();
  }
  struct Job {
    detail::TableRows rows;
    Share held;
    detail::RowStep step;
    std::vector<detail::BagGradients> lookups;
  };
  std::vector<Job> jobs;
  std::vector<int64_t> ids;
  for (const auto& [table, lr] : steps) {
    ++table->steps_;
    if (!table->weight_.is_cpu()) {
      std::vector<detail::GpuLookup> lookups;
      lookups.reserve(table->pending_.size());
      for (const auto& [bags, gradient] : table->pending_) lookups.push_back({bags, gradient});
      detail::update_on_gpu(*table, row_step(*table, lr), lookups);
      continue;
    }
    jobs.push_back({detail::rows_of(*table), table->part_.rows, row_step(*table, lr)});
    ids.push_back(0);
    for (const auto& [bags, gradient] : table->pending_) {
      jobs.back().lookups.push_back(
          {list_of(bags, table->options_.pooling), floats_of(gradient), gradient.stride(0)});
      ids.back() += bags.values().numel();
    }
  }
  // Each piece of a table reads all its ids, so it has no more pieces than there are threads.
  detail::run_tasks(ids, /*tasks_per_thread=*/4, at::get_num_threads(), [&](const auto& task) {
    auto [rows, held, step, lookups] = jobs[task.table];
    const auto copies = pack_reread(lookups, step.gradient_columns.size(), task.count);
    detail::update_rows(rows, step, detail::sorted_uses(lookups, held, {task.index, task.count}));
  });
  for (const Step& step : steps) step.table->pending_.clear();
}

}  // namespace composer
