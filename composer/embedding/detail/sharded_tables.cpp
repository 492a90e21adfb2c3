#include <composer/embedding/detail/sharded_tables.h>

#include <algorithm>
#include <functional>
#include <utility>

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <fmt/ranges.h>

#include <composer/base/error.h>
#include <composer/embedding/detail/tasks.h>
#include <composer/kernels/detail/upload.h>

namespace composer::detail {
namespace {

bool is_replicated(const TablePlan& plan) { return plan.sharding == TableSharding::replicated; }

int64_t bytes_of_rows(int64_t rows, const TablePart& part) {
  return rows * part.columns.size() * int64_t{sizeof(float)};
}

/// Straight through the kernel, since a rank that only helps must allocate no tensor.
void pool(const EmbeddingTable& table, const Parcel& parcel, const Share& bags, float* answer) {
  const auto& [rows, columns] = table.part();
  const at::Tensor& weight = table.weight();
  pool_bags({weight.mutable_data_ptr(), weight.scalar_type() == at::kHalf, columns.size(),
             rows.begin, columns.begin},
            {parcel.offsets.subspan(bags.begin, bags.size() + 1), parcel.ids.data(),
             parcel.weights.empty() ? nullptr : parcel.weights.data(),
             table.options().pooling == Pooling::mean},
            answer + (bags.begin * columns.size()), columns.size());
}

JaggedTensor bags_of(const Parcel& parcel, const Mail& mail) {
  const auto view = [&](auto numbers, at::ScalarType type) {
    return numbers.empty() ? at::Tensor() : mail.view(numbers.data(), {std::ssize(numbers)}, type);
  };
  return JaggedTensor::from_offsets(view(parcel.ids, at::kLong), view(parcel.offsets, at::kLong),
                                    view(parcel.weights, at::kFloat));
}

/// Waits for the GPU. Other ranks are in the middle of an exchange, so this cannot be tried again.
void pool_through_gpu(const EmbeddingTable& table, const Parcel& parcel, const Mail& mail,
                      float* answer) {
  const auto no_room = [&](std::string_view cause) {
    return Error(
        "the table '{}' has no room to answer a rank's lookup ({}); lower "
        "device_train_microbatch_size, or set keep_on_cpu beside the tables",
        table.options().name, cause);
  };
  try {
    const at::Tensor pooled = table.lookup(bags_of(parcel, mail));
    at::from_blob(answer, pooled.sizes(), at::kFloat).copy_(pooled);
  } catch (const c10::OutOfMemoryError& error) {
    throw no_room(error.what_without_backtrace());
  } catch (const OutOfMemoryError& error) {
    throw no_room(error.what());
  }
}

void accumulate(EmbeddingTable& table, const Parcel& parcel, const Mail& mail) {
  const at::Tensor gradient =
      mail.view(parcel.gradient.data(), {std::ssize(parcel.gradient)}, at::kFloat);
  table.accumulate_views(bags_of(parcel, mail), gradient.view({parcel.bags(), -1}));
}

}  // namespace

ShardedTables::ShardedTables(std::vector<EmbeddingTableOptions> tables,
                             std::vector<TablePlan> plans, const ProcessGroup& group)
    : tables_(std::move(tables)),
      plans_(std::move(plans)),
      rank_(group.rank()),
      ranks_(group.size()),
      own_parts_(tables_.size()) {
  for (size_t i = 0; i < tables_.size(); ++i) {
    first_columns_.push_back(first_columns_.back() + tables_[i].embedding_dim);
    const auto own = std::ranges::find(plans_[i].parts, rank_, &PlacedPart::rank);
    if (own == plans_[i].parts.end()) continue;
    EmbeddingTableOptions options = tables_[i];
    options.part = own->part;
    options.pooling = pooling_of_parts(plans_[i], options.pooling);
    held_.push_back({i, EmbeddingTable(std::move(options)), is_replicated(plans_[i]) && rank_ > 0});
  }
  for (HeldTable& held : held_) own_parts_[held.index] = &held.table;
}

bool ShardedTables::is_free_for(const ProcessGroup& group) const {
  return link_.expired() && rank_ == group.rank() && ranks_ == group.size();
}

bool ShardedTables::looks_up_alone() const { return std::ranges::all_of(plans_, is_replicated); }

std::shared_ptr<const TableLink> ShardedTables::linked() const {
  if (auto link = link_.lock()) return link;
  throw Error(
      "this model holds only one rank's part of its embedding tables, and the Trainer that divided "
      "them is gone; give it to a new Trainer on the same ranks, or load a checkpoint into a new "
      "model");
}

BagSource ShardedTables::source_of(size_t table, const JaggedTensor& bags,
                                   std::vector<at::Tensor>& kept) const {
  // The rank that holds the rows could only fail in the middle of an exchange.
  const EmbeddingTableOptions& options = tables_[table];
  if (bags.values().dim() != 1) {
    throw Error("the feature '{}' must be a vector of integers, but is {}", options.name,
                bags.values().sizes());
  }
  const at::Tensor& offsets = bags.offsets();
  BagList list{{offsets.const_data_ptr<int64_t>(), static_cast<size_t>(offsets.numel())},
               kept.emplace_back(bags.values().contiguous()).const_data_ptr<int64_t>(),
               nullptr,
               options.pooling == Pooling::mean};
  if (bags.weights().defined()) {
    if (list.is_mean) {
      throw Error("the feature '{}' has weights, which need the pooling sum", options.name);
    }
    kept.push_back(bags.weights().detach().to(at::kCPU, at::kFloat).contiguous());
    list.weights = kept.back().const_data_ptr<float>();
  }
  return {table, &plans_[table], list};
}

at::Tensor ShardedTables::lookup(std::span<const JaggedTensor> bags, at::Device device) {
  at::Tensor pooled =
      at::zeros({bags.front().rows(), first_columns_.back()}, at::dtype(at::kFloat).device(device));
  std::vector<EmbeddingTable::Lookup> near;
  std::vector<BagSource> far;
  std::vector<at::Tensor> kept;
  for (size_t i = 0; i < tables_.size(); ++i) {
    if (is_replicated(plans_[i])) {
      near.push_back(
          {own_parts_[i], bags[i], pooled.slice(1, first_columns_[i], first_columns_[i + 1])});
    } else {
      far.push_back(source_of(i, bags[i], kept));
    }
  }
  EmbeddingTable::lookup_all(near);
  if (far.empty()) return pooled;

  const auto link = linked();
  const std::vector<Route> routes = route_bags(far);
  const at::Tensor answers = device.is_cpu() ? pooled : at::zeros(pooled.sizes(), at::kFloat);
  link->lockstep.run(Errand::look_up_rows, link->number, Place::forward(link->number),
                     [&] { trade_rows(routes, answers, link->group); });
  if (!device.is_cpu()) pooled += upload(answers, device);
  return pooled;
}

void ShardedTables::trade_rows(std::span<const Route> routes, const at::Tensor& pooled,
                               ProcessGroup& group) {
  std::vector<Shipment> asked;
  std::vector<Mail::Item> expected;
  for (const Route& route : routes) {
    for (const PlacedPart& to : route.parts) {
      asked.push_back({&route, &to});
      expected.push_back({to.rank, bytes_of_rows(std::ssize(route.samples), to.part)});
    }
  }
  pack(asked, sent_, ranks_);
  sent_.send(arrived_, group);
  answer();
  const std::vector<std::byte*> answers = arrived_.lay_out(expected, ranks_);
  sent_.send_expected(arrived_, group);
  if (!asked.empty()) add_answers(asked, answers, pooled);
}

void ShardedTables::answer() {
  const std::vector<Parcel> parcels = unpack(arrived_, ranks_);
  std::vector<Mail::Item> items;
  std::vector<int64_t> ids;
  for (const Parcel& parcel : parcels) {
    items.push_back({parcel.rank, bytes_of_rows(parcel.bags(), own_parts_[parcel.table]->part())});
    ids.push_back(std::ssize(parcel.ids));
  }
  const std::vector<std::byte*> answers = sent_.lay_out(items, ranks_);
  if (!held_.empty() && !held_.front().table.weight().is_cpu()) {
    for (size_t i = 0; i < parcels.size(); ++i) {
      pool_through_gpu(*own_parts_[parcels[i].table], parcels[i], arrived_,
                       reinterpret_cast<float*>(answers[i]));
    }
    return;
  }
  run_tasks(ids, /*tasks_per_thread=*/8, EmbeddingTable::max_rows, [&](const TableTask& task) {
    const Parcel& parcel = parcels[task.table];
    pool(*own_parts_[parcel.table], parcel, share_of(parcel.bags(), task.index, task.count),
         reinterpret_cast<float*>(answers[task.table]));
  });
}

void ShardedTables::add_answers(std::span<const Shipment> asked,
                                std::span<std::byte* const> answers,
                                const at::Tensor& pooled) const {
  auto* const sums = pooled.mutable_data_ptr<float>();
  const int64_t stride = first_columns_.back();
  // Several answers may add to one sample, so the threads divide the samples.
  const auto add_samples = [&](int64_t begin, int64_t end) {
    for (size_t i = 0; i < asked.size(); ++i) {
      const std::vector<int64_t>& samples = asked[i].route->samples;
      const Share& columns = asked[i].to->part.columns;
      float* const corner = sums + first_columns_[asked[i].route->table] + columns.begin;
      int64_t bag = std::ranges::lower_bound(samples, begin) - samples.begin();
      for (; bag < std::ssize(samples) && samples[bag] < end; ++bag) {
        const float* const row = reinterpret_cast<float*>(answers[i]) + (bag * columns.size());
        float* const sum = corner + (samples[bag] * stride);
        std::transform(row, row + columns.size(), sum, sum, std::plus());
      }
    }
  };
  constexpr int64_t least_numbers = 1 << 15;
  at::parallel_for(0, pooled.size(0), divide_up(least_numbers, stride), add_samples);
}

void ShardedTables::deliver(std::span<const TableUse> uses) {
  const auto link = linked();
  std::vector<BagSource> sources;
  std::vector<at::Tensor> kept;
  for (const TableUse& use : uses) {
    const auto* gradient = kept.emplace_back(use.gradient.contiguous()).const_data_ptr<float>();
    for (size_t i = 0; i < tables_.size(); ++i) {
      BagSource& source = sources.emplace_back(source_of(i, use.bags[i], kept));
      source.gradient = gradient + first_columns_[i];
      source.gradient_stride = first_columns_.back();
    }
  }
  const std::vector<Route> routes = route_bags(sources);
  std::vector<Shipment> shipments;
  for (const Route& route : routes) {
    const bool needs_whole_rows = is_rowwise(tables_[route.table].optimizer.rule);
    for (const PlacedPart& to : route.parts) {
      const Share& columns = to.part.columns;
      shipments.push_back(
          {&route, &to, needs_whole_rows ? share_of(columns.total, 0, 1) : columns});
    }
  }
  // A plugin on some rank may have begun a lookup since the batch's last pass.
  link->lockstep.meet();
  pack(shipments, sent_, ranks_);
  sent_.send(arrived_, link->group);
  // They come in the order of the whole batch, so all replicas add them up alike.
  for (const Parcel& parcel : unpack(arrived_, ranks_)) {
    accumulate(*own_parts_[parcel.table], parcel, arrived_);
  }
}

}  // namespace composer::detail
