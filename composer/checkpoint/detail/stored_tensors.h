// Reads any part of the tensors of a checkpoint or a file of weights, and holds no more than that.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <composer/base/share.h>
#include <composer/checkpoint/detail/checkpoint.h>

namespace composer::detail {

using RowsByName = std::map<std::string, Share>;

/// A scalar counts as one row.
inline Share all_rows(std::span<const int64_t> shape) {
  const int64_t rows = shape.empty() ? 1 : shape.front();
  return {0, rows, rows};
}

/// One thread may use it at a time.
class StoredTensors {
 public:
  explicit StoredTensors(std::string location) : location_(std::move(location)) {}
  virtual ~StoredTensors() = default;

  /// As it was opened, with any secrets.
  const std::string& location() const { return location_; }
  /// Tells it from whatever else another machine has at that location.
  virtual std::string fingerprint() const = 0;

  NamedTensors read_rows(const RowsByName& wanted);
  /// Fills `into`, of any type, with the box of its shape that starts at `offset`.
  void read_box(const std::string& name, const std::vector<int64_t>& offset,
                const at::Tensor& into);

 protected:
  virtual const Manifest::Tensor& describe(const std::string& name) const = 0;
  /// Where the piece's values start in its file. Throws unless they are there as described.
  virtual int64_t locate(const Manifest::Piece& piece, at::ScalarType type) = 0;
  /// Valid until the next call of this or `locate`.
  virtual Input& open(const std::string& file) = 0;

 private:
  std::string location_;
};

/// Whether a tensor, by its name in a checkpoint, is among those that `deferral` leaves in storage.
bool is_deferred(Deferral deferral, std::string_view name, at::IntArrayRef shape,
                 at::ScalarType type);

/// These two take one of the checkpoint's tensors, which may be a stand-in.
at::Tensor values_of(const Checkpoint& checkpoint, const at::Tensor& tensor);
void read_box(const Checkpoint& checkpoint, const at::Tensor& tensor,
              const std::vector<int64_t>& offset, const at::Tensor& into);

/// Reads a file of safetensors or of `torch.save`.
Checkpoint read_weights_file(const std::string& location, std::unique_ptr<Input> file,
                             Deferral deferral);

/// Like `read_checkpoint`, but a checkpoint's folder goes to `read_folder`.
Checkpoint read_file_or_folder(const std::string& location, const ReadOptions& options,
                               const std::function<Checkpoint(const std::string&)>& read_folder);

}  // namespace composer::detail
