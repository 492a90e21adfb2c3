#include <composer/checkpoint/detail/portion.h>

#include <algorithm>
#include <functional>
#include <memory>
#include <utility>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <composer/base/byte_size.h>
#include <composer/base/share.h>
#include <composer/checkpoint/detail/checkpoint.h>
#include <composer/checkpoint/detail/file_measure.h>
#include <composer/checkpoint/detail/layout.h>
#include <composer/checkpoint/detail/manifest_fields.h>
#include <composer/checkpoint/detail/safetensors_format.h>

namespace composer::detail {
namespace {

using Json = nlohmann::json;

class MeasuredOutput : public Output {
 public:
  explicit MeasuredOutput(std::unique_ptr<Output> file) : file_(std::move(file)) {}

  void write(std::string_view bytes) override {
    // A block at a time, which is then still in the processor's cache.
    for (size_t done = 0; done < bytes.size(); done += checksum_block_bytes) {
      const std::string_view block = bytes.substr(done, checksum_block_bytes);
      measure_.add(block);
      file_->write(block);
    }
  }
  void finish() override { file_->finish(); }

  Manifest::File measure() const { return measure_.result(); }

 private:
  std::unique_ptr<Output> file_;
  FileMeasure measure_;
};

/// Says where the tensors of a portion go, and their other ranks' rows.
class Plan {
 public:
  explicit Plan(const Portion& portion)
      : portion_(&portion),
        model_is_cut_(portion.tables_are_spread ||
                      std::ranges::any_of(portion.cuts, [](const auto& item) {
                        return item.first.starts_with(model_prefix);
                      })) {}

  bool has_model_file() const { return portion_->rank == 0 && !model_is_cut_; }

  std::string file_of(const std::string& name, int rank) const {
    // A model.safetensors with only some of the weights would be taken for the model.
    const bool of_model = name.starts_with(model_prefix);
    const bool is_spread = portion_->tables_are_spread && portion_->boxes.contains(name);
    const bool is_cut = of_model ? model_is_cut_ : is_spread || portion_->cuts.contains(name);
    const std::string_view file = of_model ? model_file : state_file;
    return is_cut ? file_of_rank(file, rank) : std::string(file);
  }

  static std::string key_of(const std::string& name) {
    return name.starts_with(model_prefix) ? name.substr(model_prefix.size()) : name;
  }

  /// Each block of a shard is a box of its own in the whole tensor, and so a piece.
  static std::string key_of(const std::string& name, const Portion::Cut& cut, int64_t block) {
    return cut.blocks == 1 ? key_of(name) : fmt::format("{}#{}", key_of(name), block);
  }

  std::vector<int64_t> whole_shape(const std::string& name) const {
    std::vector<int64_t> shape = portion_->tensors.at(name).sizes().vec();
    if (const auto cut = portion_->cuts.find(name); cut != portion_->cuts.end()) {
      shape[cut->second.dimension] = cut->second.blocks * cut->second.whole_rows;
    }
    return shape;
  }

  Manifest::Tensor describe(const std::string& name) const {
    Manifest::Tensor tensor{portion_->tensors.at(name).scalar_type(), whole_shape(name)};
    Manifest::Piece piece{file_of(name, 0), key_of(name), std::vector<int64_t>(tensor.shape.size()),
                          tensor.shape};
    if (!portion_->cuts.contains(name)) {
      tensor.pieces.push_back(piece);
      return tensor;
    }
    const Portion::Cut& cut = portion_->cuts.at(name);
    for (int rank = 0; rank < portion_->degree; ++rank) {
      const Share rows = share_of(cut.whole_rows, rank, portion_->degree);
      if (rank > 0 && rows.size() == 0) break;
      piece.file = file_of(name, rank);
      piece.shape[cut.dimension] = rows.size();
      for (int64_t block = 0; block < cut.blocks; ++block) {
        piece.key = key_of(name, cut, block);
        piece.offset[cut.dimension] = (block * rows.total) + rows.begin;
        tensor.pieces.push_back(piece);
      }
    }
    return tensor;
  }

  /// The same on all ranks whose shards make up the same tensors.
  std::string fingerprint() const {
    std::string shards;
    for (const auto& [name, cut] : portion_->cuts) {
      shards += fmt::format("{} {} {}\n", name, whole_shape(name),
                            c10::toString(portion_->tensors.at(name).scalar_type()));
    }
    return checksum_text(shards);
  }

 private:
  const Portion* portion_;
  bool model_is_cut_;
};

void check_rows(const Portion& portion) {
  for (const auto& [name, cut] : portion.cuts) {
    const int64_t held = portion.tensors.at(name).size(cut.dimension);
    const int64_t due = cut.blocks * share_of(cut.whole_rows, portion.rank, portion.degree).size();
    if (held == due) continue;
    throw DataError(
        "cannot save '{}': it has {} rows, and this rank's shard of that parameter {}; cut it like "
        "the parameter, or give it another name",
        name, held, due);
  }
}

/// Only the rank that holds a part of a table knows where it lies, so its receipt says that.
Json describe_boxes(const Portion& portion, const Plan& plan) {
  Json boxes = Json::object();
  for (const auto& [name, box] : portion.boxes) {
    const at::Tensor& tensor = portion.tensors.at(name);
    boxes[name] = {{"dtype", static_cast<int>(tensor.scalar_type())},
                   {"whole_shape", box.whole_shape},
                   {"file", plan.file_of(name, portion.rank)},
                   {"offset", box.offset},
                   {"shape", tensor.sizes().vec()}};
  }
  return boxes;
}

void add_box(Manifest& manifest, const std::string& name, const Json& box) {
  Manifest::Tensor& tensor = manifest.tensors[name];
  tensor.dtype = static_cast<c10::ScalarType>(box.at("dtype").get<int>());
  box.at("whole_shape").get_to(tensor.shape);
  tensor.pieces.push_back({box.at("file").get<std::string>(), Plan::key_of(name),
                           box.at("offset").get<std::vector<int64_t>>(),
                           box.at("shape").get<std::vector<int64_t>>()});
}

}  // namespace

std::string write_portion(const std::string& folder, const Portion& portion) {
  check_rows(portion);
  const Plan plan(portion);
  // The state goes first: it marks a folder whose save was cut off as one of ours.
  std::map<std::string, NamedTensors, std::greater<>> files;
  if (plan.has_model_file()) files.try_emplace(std::string(model_file));
  for (const auto& [name, tensor] : portion.tensors) {
    const auto found = portion.cuts.find(name);
    const Portion::Cut cut = found != portion.cuts.end() ? found->second : Portion::Cut{};
    if (portion.rank > 0 && tensor.dim() > 0 && tensor.size(cut.dimension) == 0) continue;
    const auto blocks =
        cut.blocks > 1 ? tensor.chunk(cut.blocks, cut.dimension) : std::vector{tensor};
    for (int64_t block = 0; block < cut.blocks; ++block) {
      files[plan.file_of(name, portion.rank)][Plan::key_of(name, cut, block)] = blocks[block];
    }
  }

  Json written = Json::object();
  for (const auto& [name, tensors] : files) {
    const std::string location = join_location(folder, name);
    MeasuredOutput file(store_for(location)->create(location));
    write_safetensors_to(file, display_location(location), tensors);
    const Manifest::File measure = file.measure();
    written[name] = {measure.bytes, measure.crc32c, measure.block_crc32c};
  }
  return Json{
      {"shards", plan.fingerprint()}, {"files", written}, {"boxes", describe_boxes(portion, plan)}}
      .dump();
}

Manifest make_manifest(const CheckpointInfo& info, const Portion& first,
                       std::span<const std::string> receipts) {
  const Plan plan(first);
  const std::string fingerprint = plan.fingerprint();
  Manifest manifest{.info = info};
  const int writers = first.tables_are_spread ? static_cast<int>(receipts.size()) : first.degree;
  for (int rank = 0; rank < writers; ++rank) {
    const Json receipt = Json::parse(receipts[rank]);
    if (rank < first.degree && receipt.at("shards").get<std::string>() != fingerprint) {
      throw DataError(
          "cannot save {}: ranks 0 and {} hold shards of different tensors; every rank's plugins "
          "must keep the same state",
          info.name, rank);
    }
    for (const auto& file : receipt.at("files").items()) {
      manifest.files[file.key()] = {file.value().at(0).get<int64_t>(),
                                    file.value().at(1).get<uint32_t>(),
                                    file.value().at(2).get<std::vector<uint32_t>>()};
    }
    for (const auto& box : receipt.at("boxes").items()) add_box(manifest, box.key(), box.value());
  }
  for (const auto& [name, tensor] : first.tensors) {
    if (!first.boxes.contains(name)) manifest.tensors[name] = plan.describe(name);
  }
  return manifest;
}

void write_manifest(const std::string& folder, const Manifest& manifest) {
  const std::string location = join_location(folder, manifest_file);
  const std::string text = manifest_text(manifest);
  if (std::ssize(text) > max_manifest_bytes) {
    throw DataError(
        "cannot write {}: it would pass the limit of {}; save fewer tensors, or in fewer shards",
        display_location(location), ByteSize{max_manifest_bytes}.to_string());
  }
  const auto file = store_for(location)->create(location);
  file->write(text);
  file->finish();
}

}  // namespace composer::detail
