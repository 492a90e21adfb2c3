#include <composer/checkpoint/detail/table_source.h>

#include <set>
#include <utility>
#include <vector>

#include <composer/checkpoint/detail/first_few.h>
#include <composer/checkpoint/detail/stored_tensors.h>
#include <composer/checkpoint/detail/table_names.h>
#include <composer/checkpoint/detail/torchsnapshot.h>

namespace composer::detail {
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
    const auto found = checkpoint_.tensors.find(entity_ids_name(name_));
    if (found == checkpoint_.tensors.end()) return {};
    const at::Tensor& ids = found->second;
    if (ids.scalar_type() != at::kLong || ids.dim() != 1 || ids.size(0) > rows()) {
      throw DataError("'{}' in {} must be a list of at most {} int64 ids", found->first,
                      checkpoint_.location, rows());
    }
    return values_of(checkpoint_, ids).contiguous();
  }

 private:
  void fill(const TablePart& part, const at::Tensor& into) const override {
    read_box(checkpoint_, weight_, {part.rows.begin, part.columns.begin}, into);
  }

  Checkpoint checkpoint_;
  std::string name_;
  at::Tensor weight_;
};

std::string find_table(const Checkpoint& checkpoint, std::string_view wanted) {
  std::vector<std::string> matrices;
  std::set<std::string> tables;
  std::vector<std::string> matches;
  for (const auto& [name, tensor] : tensors_under(model_prefix, checkpoint.tensors)) {
    if (tensor.dim() != 2 || !tensor.is_floating_point()) continue;
    if (name == wanted || std::string(model_prefix) + name == wanted) return name;
    matrices.push_back(name);
    if (const auto table = table_of(name)) tables.emplace(*table);
    if (table_of(name) == wanted) matches.push_back(name);
  }
  if (matches.size() == 1) return matches.front();
  if (matches.size() > 1) {
    throw DataError("{} has several tables named '{}'; give one's whole name: {}",
                    checkpoint.location, wanted, first_few(matches));
  }
  if (matrices.empty()) throw DataError("{} holds no table", checkpoint.location);
  throw DataError("{} has no table '{}'; choose from: {}", checkpoint.location, wanted,
                  first_few(tables.empty() ? matrices : std::vector(tables.begin(), tables.end())));
}

}  // namespace

TableSource::TableSource(std::string location) : location_(std::move(location)) {
  if (is_torchsnapshot(location_)) return;
  checkpoint_ = read_checkpoint(location_, {.weights_only = true, .defer = Deferral::all});
}

std::unique_ptr<SavedTable> TableSource::open(std::string_view name) const {
  if (!checkpoint_) return open_torchsnapshot_table(location_, name);
  return std::make_unique<CheckpointTable>(*checkpoint_, find_table(*checkpoint_, name));
}

}  // namespace composer::detail
