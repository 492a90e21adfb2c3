#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include <composer/checkpoint/detail/deferred.h>
#include <composer/checkpoint/detail/manifest_fields.h>
#include <composer/checkpoint/detail/stored_tensors.h>
#include <composer/checkpoint/detail/torch_save.h>

namespace composer::detail {
namespace {

class WeightsFile final : public StoredTensors {
 public:
  WeightsFile(std::string location, std::unique_ptr<Input> file)
      : StoredTensors(std::move(location)), file_(std::move(file)) {}

  /// All of a model's files have one size. Their middle is most likely rows of a table.
  std::string fingerprint() const override {
    constexpr int64_t sample_bytes = int64_t{1} << 20;
    const int64_t count = std::min(file_->size(), sample_bytes);
    const std::string sample = file_->read_text((file_->size() - count) / 2, count);
    return fmt::format("{}-{}", file_->size(), checksum_text(sample));
  }

  /// The file's tensors, under their names in a checkpoint.
  NamedTensors scan(Deferral deferral) {
    const Defer defer = [&](const FiledTensor& tensor) {
      const std::string name = std::string(model_prefix) + tensor.name;
      if (!is_deferred(deferral, name, tensor.shape, tensor.type)) return false;
      const Manifest::Piece all{
          .key = name, .offset = std::vector<int64_t>(tensor.shape.size()), .shape = tensor.shape};
      deferred_[name] = {{tensor.type, tensor.shape, {all}}, tensor.locate};
      return true;
    };
    const auto scan_file = is_torch_save(*file_) ? scan_torch_save : scan_safetensors;
    NamedTensors tensors;
    for (auto& [name, tensor] : scan_file(*file_, defer)) {
      tensors[std::string(model_prefix) + name] = std::move(tensor);
    }
    return tensors;
  }

  bool has_deferred() const { return !deferred_.empty(); }

 private:
  struct Deferred {
    Manifest::Tensor tensor;
    std::function<int64_t()> locate;
  };

  const Manifest::Tensor& describe(const std::string& name) const override {
    return deferred_.at(name).tensor;
  }
  int64_t locate(const Manifest::Piece& piece, at::ScalarType /*type*/) override {
    return deferred_.at(piece.key).locate();
  }
  Input& open(const std::string& /*file*/) override { return *file_; }

  std::unique_ptr<Input> file_;
  std::map<std::string, Deferred> deferred_;
};

}  // namespace

Checkpoint read_weights_file(const std::string& location, std::unique_ptr<Input> file,
                             Deferral deferral) {
  const auto weights = std::make_shared<WeightsFile>(location, std::move(file));
  Checkpoint checkpoint{.location = display_location(location), .tensors = weights->scan(deferral)};
  if (weights->has_deferred()) checkpoint.storage = weights;
  return checkpoint;
}

}  // namespace composer::detail
