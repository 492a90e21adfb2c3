#pragma once

#include <cstdint>
#include <string_view>

#include <c10/util/SmallVector.h>

#include <composer/base/error.h>
#include <composer/core/batch.h>

namespace composer::detail {

/// Finds writes into a batch, whose fields may be views of a dataset, by their version counters.
class WriteCheck {
 public:
  enum class Scope : uint8_t { all_fields, shared };

  WriteCheck(const Batch& batch, Scope scope) {
    for (const auto& field : batch.fields()) {
      const at::Tensor& data = data_of(field.value);
      if (!data.is_inference() && (scope == Scope::all_fields || is_shared(data))) {
        watched_.push_back({data, data._version()});
      }
    }
  }

  /// Throws if a field has been written to since construction.
  void blame(std::string_view writer) const {
    for (const auto& [data, version] : watched_) {
      if (data._version() == version) continue;
      throw Error(
          "{} wrote into the batch, which may be the dataset's own memory; compute a new tensor "
          "instead, and store it with Batch::set",
          writer);
    }
  }

 private:
  static bool is_shared(const at::Tensor& data) {
    // A view of a temporary is all that keeps that temporary alive.
    const bool owns_base = data.is_view() && data._base().use_count() == 1;
    return data.has_storage() && data.storage().use_count() > (owns_base ? 2 : 1);
  }

  struct Watched {
    at::Tensor data;
    int64_t version;
  };
  c10::SmallVector<Watched, 4> watched_;
};

}  // namespace composer::detail
