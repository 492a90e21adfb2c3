#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <ATen/core/Tensor.h>

#include <composer/base/export.h>
#include <composer/base/random.h>
#include <composer/embedding/row_optimizer.h>
#include <composer/sparse/jagged_tensor.h>

namespace composer {

enum class Pooling : uint8_t { sum, mean };
enum class TableType : uint8_t { fp32, fp16 };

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
};

/// A bag of row numbers for each sample.
struct Bags {
  JaggedTensor ids;
  /// If defined, a factor for each id.
  at::Tensor weights;
};

/// A large table of embeddings on the CPU, with its optimizer. It is outside autograd, so that no
/// gradient of its size is ever made. Results do not depend on the number of threads.
class COMPOSER_API EmbeddingTable {
 public:
  static constexpr int64_t max_rows = int64_t{1} << 32;
  static constexpr int64_t max_width = 1 << 16;

  /// The weights start uniform within the root of 1 / `num_embeddings`.
  explicit EmbeddingTable(EmbeddingTableOptions options);
  /// A copy would share the weights and moments, but count its own steps.
  EmbeddingTable(const EmbeddingTable&) = delete;
  EmbeddingTable& operator=(const EmbeddingTable&) = delete;
  EmbeddingTable(EmbeddingTable&&) = default;
  EmbeddingTable& operator=(EmbeddingTable&&) = default;
  ~EmbeddingTable() = default;

  /// Float32 [bags, embedding_dim]. An empty bag gives zeros.
  at::Tensor lookup(const Bags& bags) const;
  /// Keeps a copy of the bags, and of the gradient of their lookup, for the next step.
  void accumulate(const Bags& bags, const at::Tensor& gradient);
  /// Updates each row that was looked up once, by the sum of its gradients. Others do not change.
  void step(double lr);
  /// Forgets the gradients since the last step.
  void zero_grad() { pending_.clear(); }

  const EmbeddingTableOptions& options() const { return options_; }
  /// To restore a table, copy into these, and set the steps.
  const at::Tensor& weight() const { return weight_; }
  /// Float32: the mean of the gradients, and the sum or mean of their squares. The latter has one
  /// column if the rule is row-wise. Each is undefined if the rule does not keep it.
  const at::Tensor& first_moment() const { return first_moment_; }
  const at::Tensor& second_moment() const { return second_moment_; }
  int64_t steps() const { return steps_; }
  void set_steps(int64_t steps);

 private:
  struct Pending {
    Bags bags;
    at::Tensor gradient;
  };

  /// In the types and layout that the kernels read.
  Bags checked(const Bags& bags) const;

  EmbeddingTableOptions options_;
  at::Tensor weight_;
  at::Tensor first_moment_;
  at::Tensor second_moment_;
  int64_t steps_ = 0;
  std::vector<Pending> pending_;
};

}  // namespace composer
