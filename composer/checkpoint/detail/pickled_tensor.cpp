#include <composer/checkpoint/detail/pickled_tensor.h>

#include <algorithm>
#include <array>
#include <span>

#include <composer/checkpoint/detail/dtypes.h>
#include <composer/checkpoint/detail/torch_save_damage.h>

namespace composer::detail {
namespace {

using Kind = PickleValue::Kind;
using Arguments = std::span<const PickleValue* const>;

/// Sizes, strides and offsets stay below this, and so far from overflow.
constexpr int64_t max_pickled_count = int64_t{1} << 48;
constexpr size_t max_dimensions = 64;
/// A view that repeats values may have this many, however few are stored.
constexpr int64_t max_expanded_values = int64_t{1} << 24;

/// The older dtypes are named by their storage's class.
constexpr auto pickled_dtypes = std::to_array<Dtype>({
    {"torch.DoubleStorage", c10::kDouble},
    {"torch.FloatStorage", c10::kFloat},
    {"torch.HalfStorage", c10::kHalf},
    {"torch.BFloat16Storage", c10::kBFloat16},
    {"torch.ComplexDoubleStorage", c10::kComplexDouble},
    {"torch.ComplexFloatStorage", c10::kComplexFloat},
    {"torch.LongStorage", c10::kLong},
    {"torch.IntStorage", c10::kInt},
    {"torch.ShortStorage", c10::kShort},
    {"torch.CharStorage", c10::kChar},
    {"torch.ByteStorage", c10::kByte},
    {"torch.BoolStorage", c10::kBool},
    {"torch.storage.UntypedStorage", c10::kByte},
    {"torch.float8_e4m3fn", c10::kFloat8_e4m3fn},
    {"torch.float8_e5m2", c10::kFloat8_e5m2},
    {"torch.uint64", c10::kUInt64},
    {"torch.uint32", c10::kUInt32},
    {"torch.uint16", c10::kUInt16},
});

std::optional<c10::ScalarType> as_dtype(const PickleValue& value) {
  const auto* found = std::ranges::find(pickled_dtypes, value.text, &Dtype::name);
  if (value.kind != Kind::global || found == pickled_dtypes.end()) return std::nullopt;
  return found->type;
}

bool is_count(const PickleValue* value) {
  return value->kind == Kind::integer && value->integer >= 0 && value->integer < max_pickled_count;
}

int64_t width_of(c10::ScalarType type) { return static_cast<int64_t>(c10::elementSize(type)); }

class TensorReader {
 public:
  TensorReader(std::string_view name, const Input& file) : name_(name), file_(file) {}

  PickledTensor read(const PickleValue& value) const {
    if (!is_tensor(value)) fail("is not a tensor");
    return read_call(value.callable->text, value.arguments->items);
  }

 private:
  [[noreturn]] void fail(std::string_view fault) const {
    throw damaged_torch_save(file_, "{:?} {}", name_, fault);
  }

  PickledTensor read_call(std::string_view function, Arguments arguments) const {
    const size_t count = arguments.size();
    if (function.starts_with("torch._utils._rebuild_parameter") && count > 0) {
      return read(*arguments[0]);
    }
    // A tensor of a subclass, or with attributes.
    if (function.starts_with("torch._tensor._rebuild_from_type") && count > 2) {
      return read_call(arguments[0]->text, arguments[2]->items);
    }
    if (function == "torch._utils._rebuild_tensor" && count == 4) {
      return read_view(arguments, nullptr, {});
    }
    if (function == "torch._utils._rebuild_tensor_v2" && count >= 6) {
      return read_view(arguments, nullptr, arguments.subspan(6));
    }
    if (function == "torch._utils._rebuild_tensor_v3" && count >= 7) {
      return read_view(arguments, arguments[6], arguments.subspan(7));
    }
    throw DataError(
        "{:?} in {} is not a plain dense tensor, but is made by {:?}; convert it in PyTorch, and "
        "save it again",
        name_, file_.name(), function.substr(0, max_pickled_name_bytes));
  }

  PickledTensor read_view(Arguments arguments, const PickleValue* dtype, Arguments flags) const {
    const auto storage = as_storage(*arguments[0]);
    if (!storage) fail("has no storage of a known dtype");
    const auto type = dtype == nullptr ? storage->type : as_dtype(*dtype);
    if (!type) {
      throw DataError("{:?} in {} has the dtype {:?}, which is not supported; save it as float32",
                      name_, file_.name(), dtype->text.substr(0, max_pickled_name_bytes));
    }
    const auto has_flag = [&](std::string_view key) {
      const PickleValue* flag = flags.empty() ? nullptr : flags[0]->find(key);
      return flag != nullptr && flag->integer != 0;
    };
    PickledTensor tensor{.name = name_,
                         .storage = *storage,
                         .type = *type,
                         .offset = start_of(*arguments[0]) + count_of(arguments[1]),
                         .shape = counts_of(*arguments[2]),
                         .strides = counts_of(*arguments[3]),
                         .is_conjugate = has_flag("conj"),
                         .is_negative = has_flag("neg")};
    // Only the imaginary part of a conjugate has this flag.
    if (tensor.is_negative && *type != c10::kFloat && *type != c10::kDouble) {
      fail("has a sign flag that its dtype cannot have");
    }
    check_bounds(tensor);
    return tensor;
  }

  /// Before PyTorch 0.4.1, a storage could be a part of another: (key, start, size).
  int64_t start_of(const PickleValue& storage) const {
    const auto& id = storage.arguments->items;
    return id.size() > 5 && id[5]->items.size() == 3 ? count_of(id[5]->items[1]) : 0;
  }

  int64_t count_of(const PickleValue* value) const {
    if (!is_count(value)) fail("has an impossible size, stride or offset");
    return value->integer;
  }

  std::vector<int64_t> counts_of(const PickleValue& tuple) const {
    if (tuple.kind != Kind::tuple) fail("has no shape or no strides");
    if (tuple.items.size() > max_dimensions) {
      fail(fmt::format("has more than {} dimensions", max_dimensions));
    }
    std::vector<int64_t> counts(tuple.items.size());
    std::ranges::transform(tuple.items, counts.begin(), [&](auto* item) { return count_of(item); });
    return counts;
  }

  void check_bounds(const PickledTensor& tensor) const {
    if (tensor.shape.size() != tensor.strides.size()) fail("lacks a stride for each dimension");
    int64_t values = 1;
    int64_t last = tensor.offset;
    for (size_t i = 0; i < tensor.shape.size(); ++i) {
      // The strides of an empty tensor must not overflow either, so zeros count as ones.
      const int64_t size = std::max<int64_t>(tensor.shape[i], 1);
      if (size > max_pickled_count / std::max(values, tensor.strides[i])) fail("is too large");
      values *= size;
      last += (size - 1) * tensor.strides[i];
    }
    if (std::ranges::count(tensor.shape, 0) > 0) return;
    const int64_t stored = tensor.storage.bytes / width_of(tensor.type);
    if (last >= stored) fail("reaches past the end of its storage");
    if (values > std::max(stored, max_expanded_values)) {
      throw DataError(
          "{:?} in {} expands {} values to {}, and the limit is {}; save it with .contiguous()",
          name_, file_.name(), stored, values, max_expanded_values);
    }
  }

  std::string_view name_;
  const Input& file_;
};

}  // namespace

std::optional<PickledStorage> as_storage(const PickleValue& value) {
  if (value.kind != Kind::persistent) return std::nullopt;
  // ("storage", class, key, device, number of values)
  const auto& id = value.arguments->items;
  if (id.size() < 5 || id[0]->text != "storage") return std::nullopt;
  const auto type = as_dtype(*id[1]);
  if (!type || id[2]->text.size() > max_pickled_name_bytes || !is_count(id[4])) return std::nullopt;
  return PickledStorage{id[2]->text, *type, id[4]->integer * width_of(*type)};
}

bool is_tensor(const PickleValue& value) {
  return value.kind == Kind::object && value.callable->kind == Kind::global &&
         (value.callable->text.starts_with("torch._utils._rebuild_") ||
          value.callable->text.starts_with("torch._tensor._rebuild_"));
}

PickledTensor describe_tensor(std::string_view name, const PickleValue& value, const Input& file) {
  return TensorReader(name, file).read(value);
}

}  // namespace composer::detail
