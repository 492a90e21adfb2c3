#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <ATen/core/Tensor.h>

#include <composer/base/export.h>
#include <composer/base/random.h>
#include <composer/base/share.h>
#include <composer/embedding/row_optimizer.h>
#include <composer/sparse/jagged_tensor.h>

namespace composer {

namespace detail {
class LocalTables;
}  // namespace detail

/// How the rows of a bag become one. Only `sum` takes weights.
enum class Pooling : uint8_t { sum, mean };
/// How the rows are stored. Sums and moments are always fp32.
enum class TableType : uint8_t { fp32, fp16 };

/// A rectangle of a table.
struct TablePart {
  Share rows;
  Share columns;
};

/// For an EmbeddingTable on its own. A collection makes them from TableHparams.
struct EmbeddingTableOptions {
  /// Also the name of its feature.
  std::string name;
  int64_t num_embeddings = 0;
  int64_t embedding_dim = 0;
  TableType data_type = TableType::fp32;
  Pooling pooling = Pooling::sum;
  RowOptimizer optimizer;
  /// Keys the first weights, and the rounding to fp16.
  RandomKey key{0};
  /// Holds only this, which starts and changes bit for bit as it would in the whole table.
  std::optional<TablePart> part;
  at::Device device = at::kCPU;
};

/// A large table of embeddings, with its optimizer. It is outside autograd, so that no gradient of
/// its size is ever made. Results do not depend on the number of threads.
///
/// A bag is a row of a jagged tensor of ids, whose weights, if any, are factors. Ids count the rows
/// of the whole table, and must lie in the part that is held. They may be on the CPU, or on the
/// table's GPU, where the host waits for their check.
class COMPOSER_API EmbeddingTable {
 public:
  static constexpr int64_t max_rows = int64_t{1} << 32;
  static constexpr int64_t max_width = 1 << 16;

  /// The weights start uniform within the root of 1 / `num_embeddings`. Throws ConfigError for bad
  /// options.
  explicit EmbeddingTable(EmbeddingTableOptions options);
  /// A copy would share the weights and moments, but count its own steps.
  EmbeddingTable(const EmbeddingTable&) = delete;
  EmbeddingTable& operator=(const EmbeddingTable&) = delete;
  EmbeddingTable(EmbeddingTable&&) = default;
  EmbeddingTable& operator=(EmbeddingTable&&) = default;
  ~EmbeddingTable() = default;

  /// Float32 [bags, columns held], on the table's device. An empty bag gives zeros.
  at::Tensor lookup(const JaggedTensor& bags) const;
  /// Keeps a copy of the bags, and of the `gradient_columns` of their gradient, for the next step.
  void accumulate(const JaggedTensor& bags, const at::Tensor& gradient);
  /// The same without copies, so neither may change before the step.
  void accumulate_views(const JaggedTensor& bags, const at::Tensor& gradient);
  /// Updates each row that was looked up once, by the sum of its gradients. Others do not change.
  void step(double lr);
  /// Forgets the gradients since the last step.
  void zero_grad() { pending_.clear(); }

  /// Moves the weights and moments, and forgets the gradients.
  void to(at::Device device);
  /// Without them, a table on a GPU uses only ATen's operators, whatever `cuda_kernels` says.
  void set_fast_paths(bool enabled) { fast_paths_ = enabled; }
  bool fast_paths() const { return fast_paths_; }

  // These two keep all threads busy across several tables, however small each is.

  struct Lookup {
    const EmbeddingTable* table;
    JaggedTensor bags;
    /// Is filled. It may be columns of a wider matrix.
    at::Tensor pooled;
  };
  static void lookup_all(std::span<const Lookup> lookups);
  struct Step {
    EmbeddingTable* table;
    double lr;
  };
  static void step_all(std::span<const Step> steps);

  const EmbeddingTableOptions& options() const { return options_; }
  /// All of it, unless the options say otherwise.
  const TablePart& part() const { return part_; }
  /// Those that are held; or all, for a row-wise rule, whose moment depends on the whole row.
  Share gradient_columns() const;

  /// To restore a table, copy into these, and set the steps.
  const at::Tensor& weight() const { return weight_; }
  /// Float32: the mean of the gradients, and the sum or mean of their squares. The latter has one
  /// column if the rule is row-wise. Each is undefined if the rule does not keep it, and before
  /// `prepare_moments`.
  const at::Tensor& first_moment() const { return first_moment_; }
  const at::Tensor& second_moment() const { return second_moment_; }
  /// The first step calls it, so a table that is only read takes no memory for moments.
  void prepare_moments();
  /// The updates so far. They set Adam's corrections, and key the rounding to fp16.
  int64_t steps() const { return steps_; }
  void set_steps(int64_t steps);

 private:
  /// Its collection has checked the ids of all tables at once.
  friend class detail::LocalTables;
  enum class GpuIds : uint8_t { check, trust };

  struct Pending {
    JaggedTensor bags;
    at::Tensor gradient;
  };

  static void lookup_all(std::span<const Lookup> lookups, GpuIds gpu_ids);
  void accumulate_views(const JaggedTensor& bags, const at::Tensor& gradient, GpuIds gpu_ids);
  /// On the table's device, in the types and layout that the kernels read.
  JaggedTensor checked(const JaggedTensor& bags, GpuIds gpu_ids) const;

  EmbeddingTableOptions options_;
  TablePart part_;
  at::Tensor weight_;
  at::Tensor first_moment_;
  at::Tensor second_moment_;
  int64_t steps_ = 0;
  bool fast_paths_ = true;
  std::vector<Pending> pending_;
};

}  // namespace composer
