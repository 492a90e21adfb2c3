#include <composer/checkpoint/detail/pickled_weights.h>

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include <composer/base/error.h>

namespace composer::detail {
namespace {

using Kind = PickleValue::Kind;
using Entries = decltype(PickleValue::entries);

/// Where checkpoints keep the state dict; Composer's do so in `state`, under `model`.
constexpr std::array wrapper_keys{"state_dict", "model_state_dict", "model", "state"};

Entries entries_of(const PickleValue& value) {
  Entries entries = value.entries;
  // Python 2 gave an OrderedDict its items as a list of pairs.
  if (value.is_call("collections.OrderedDict", 1)) {
    for (const PickleValue* pair : value.arguments->items[0]->items) {
      if (pair->items.size() == 2) entries.emplace_back(pair->items[0], pair->items[1]);
    }
  }
  return entries;
}

bool is_module(const PickleValue& value) {
  return value.state != nullptr && value.state->find("_parameters") != nullptr;
}

const PickleValue* unwrapped(const PickleValue* saved) {
  const PickleValue dict{.entries = entries_of(*saved)};
  for (const char* key : wrapper_keys) {
    const PickleValue* inner = dict.find(key);
    if (inner != nullptr && (is_module(*inner) || !entries_of(*inner).empty())) {
      return unwrapped(inner);
    }
  }
  return saved;
}

DataError no_weights(const Input& file, std::string_view cause) {
  return DataError(
      "cannot find the weights in {}: {}; in PyTorch, write them with "
      "torch.save(model.state_dict(), path)",
      file.name(), cause);
}

}  // namespace

std::vector<PickledTensor> find_weights(const PickleValue& saved, const Input& file) {
  const PickleValue& state_dict = *unwrapped(&saved);
  if (is_module(state_dict)) {
    throw no_weights(file, "it holds a whole nn.Module, which only its Python code can rebuild");
  }
  std::vector<PickledTensor> tensors;
  for (const auto& [key, value] : entries_of(state_dict)) {
    const std::string_view name = key->text;
    if ((key->kind != Kind::string && key->kind != Kind::bytes) ||
        name.size() > max_pickled_name_bytes) {
      throw no_weights(
          file, fmt::format("a key is not a name of up to {} bytes", max_pickled_name_bytes));
    }
    if (is_tensor(*value)) {
      tensors.push_back(describe_tensor(name, *value, file));
    } else if (!name.ends_with("_extra_state")) {
      throw no_weights(file, fmt::format("its entry {:?} is not a tensor", name));
    }
  }
  if (tensors.empty()) throw no_weights(file, "it holds no dict of tensors");
  return tensors;
}

}  // namespace composer::detail
