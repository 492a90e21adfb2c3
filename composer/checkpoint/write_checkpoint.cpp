#include <memory>
#include <utility>

#include <crc32c/crc32c.h>

#include <composer/base/byte_size.h>
#include <composer/checkpoint/checkpoint.h>
#include <composer/checkpoint/detail/layout.h>
#include <composer/checkpoint/safetensors.h>

namespace composer {
namespace {

class MeasuredOutput : public Output {
 public:
  explicit MeasuredOutput(std::unique_ptr<Output> file) : file_(std::move(file)) {}

  void write(std::string_view bytes) override {
    measure_.bytes += std::ssize(bytes);
    measure_.crc32c = crc32c::Extend(measure_.crc32c,
                                     reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
    file_->write(bytes);
  }
  void finish() override { file_->finish(); }

  const Manifest::File& measure() const { return measure_; }

 private:
  std::unique_ptr<Output> file_;
  Manifest::File measure_;
};

/// Writes one file, and enters it and its tensors in the manifest.
void add_file(const std::string& folder, const std::string& name, std::string_view prefix,
              const NamedTensors& tensors, Manifest& manifest) {
  const std::string location = join_location(folder, name);
  MeasuredOutput file(store_for(location)->create(location));
  write_safetensors(file, display_location(location), tensors);
  manifest.files[name] = file.measure();
  for (const auto& [key, tensor] : tensors) {
    const Manifest::Piece whole{name, key, std::vector<int64_t>(tensor.dim()),
                                tensor.sizes().vec()};
    manifest.tensors[std::string(prefix) + key] = {tensor.scalar_type(), whole.shape, {whole}};
  }
}

}  // namespace

void write_checkpoint(const std::string& folder, const CheckpointInfo& info,
                      const NamedTensors& tensors) {
  Manifest manifest{.info = info};
  NamedTensors rest = tensors;
  std::erase_if(rest, [](const auto& item) { return item.first.starts_with(model_prefix); });
  if (!rest.empty()) add_file(folder, std::string(detail::state_file), "", rest, manifest);
  add_file(folder, std::string(detail::model_file), model_prefix,
           tensors_under(model_prefix, tensors), manifest);

  const std::string location = join_location(folder, detail::manifest_file);
  const std::string text = manifest_text(manifest);
  if (std::ssize(text) > max_manifest_bytes) {
    throw DataError("cannot write {}: it would pass the limit of {}; save fewer tensors",
                    display_location(location), ByteSize{max_manifest_bytes}.to_string());
  }
  const auto file = store_for(location)->create(location);
  file->write(text);
  file->finish();
}

}  // namespace composer
