#include <composer/checkpoint/saved_table.h>

#include <utility>
#include <vector>

#include <fmt/ranges.h>

#include <composer/checkpoint/detail/first_few.h>
#include <composer/checkpoint/detail/stored_tensors.h>
#include <composer/checkpoint/detail/table_names.h>
#include <composer/checkpoint/detail/torchsnapshot.h>

namespace composer {
namespace {

class CheckpointTable final : public SavedTable {
 public:
  CheckpointTable(Checkpoint checkpoint, const std::string& name)
      : checkpoint_(std::move(checkpoint)),
        name_(std::string(model_prefix) + name),
        weight_(checkpoint_.tensors.at(name_)) {}

  int64_t rows() const override { return weight_.size(0); }
  int64_t columns() const override { return weight_.size(1); }
  at::ScalarType type() const override { return weight_.scalar_type(); }

  at::Tensor entity_ids() const override {
    const auto found = checkpoint_.tensors.find(detail::entity_ids_name(name_));
    if (found == checkpoint_.tensors.end()) return {};
    const at::Tensor& ids = found->second;
    if (ids.scalar_type() != at::kLong || ids.dim() != 1 || ids.size(0) > rows()) {
      throw DataError("'{}' in {} must be a list of at most {} int64 ids", found->first,
                      checkpoint_.location, rows());
    }
    return detail::values_of(checkpoint_, ids).contiguous();
  }

 private:
  void fill(const TablePart& part, const at::Tensor& into) const override {
    detail::read_box(checkpoint_, weight_, {part.rows.begin, part.columns.begin}, into);
  }

  Checkpoint checkpoint_;
  std::string name_;
  at::Tensor weight_;
};

std::string find_table(const Checkpoint& checkpoint, std::string_view wanted) {
  std::vector<std::string> matrices;
  std::vector<std::string> tables;
  std::vector<std::string> matches;
  for (const auto& [name, tensor] : tensors_under(model_prefix, checkpoint.tensors)) {
    if (tensor.dim() != 2 || !tensor.is_floating_point()) continue;
    if (name == wanted || std::string(model_prefix) + name == wanted) return name;
    matrices.push_back(name);
    if (detail::table_of(name)) tables.push_back(name);
    if (detail::table_of(name) == wanted) matches.push_back(name);
  }
  if (matches.size() == 1) return matches.front();
  if (matches.size() > 1) {
    throw DataError("{} has several tables named '{}'; give one's whole name: {}",
                    checkpoint.location, wanted, detail::first_few(matches));
  }
  if (matrices.empty()) throw DataError("{} holds no table", checkpoint.location);
  throw DataError("{} has no table '{}'; choose from: {}", checkpoint.location, wanted,
                  detail::first_few(tables.empty() ? matrices : tables));
}

}  // namespace

void SavedTable::read(const TablePart& part, const at::Tensor& into) const {
  const auto is_within = [](const Share& share, int64_t total) {
    return 0 <= share.begin && share.begin <= share.end && share.end <= total;
  };
  if (!is_within(part.rows, rows()) || !is_within(part.columns, columns())) {
    throw Error("rows [{}, {}) and columns [{}, {}) must be within the table's {} by {}",
                part.rows.begin, part.rows.end, part.columns.begin, part.columns.end, rows(),
                columns());
  }
  const std::vector shape{part.rows.size(), part.columns.size()};
  if (into.sizes() != shape || !into.is_floating_point()) {
    throw Error("a part of shape {} needs a floating-point tensor of that shape, not {} of {}",
                shape, c10::toString(into.scalar_type()), into.sizes());
  }
  // The target may be a parameter.
  fill(part, into.detach());
}

std::unique_ptr<SavedTable> open_saved_table(const std::string& location, std::string_view name) {
  if (detail::is_torchsnapshot(location)) return detail::open_torchsnapshot_table(location, name);
  Checkpoint checkpoint = read_checkpoint(location, {.weights_only = true, .defer = Deferral::all});
  const std::string weight = find_table(checkpoint, name);
  return std::make_unique<CheckpointTable>(std::move(checkpoint), weight);
}

}  // namespace composer
