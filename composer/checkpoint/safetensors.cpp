// A file is the header's length (8 bytes), the header, and then the tensors' bytes with no gaps.
#include <composer/checkpoint/safetensors.h>

#include <algorithm>
#include <array>
#include <bit>
#include <fstream>
#include <limits>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <ATen/ATen.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <composer/base/byte_size.h>
#include <composer/base/error.h>
#include <composer/base/files.h>
#include <composer/base/store.h>

namespace composer {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

static_assert(std::endian::native == std::endian::little, "the format is little-endian");

constexpr std::string_view metadata_key = "__metadata__";
constexpr int64_t length_bytes = sizeof(uint64_t);

struct Dtype {
  std::string_view name;
  at::ScalarType type;
};

/// In the order that tensors are written. The widest come first, so that a reader that maps the
/// file finds every tensor aligned.
constexpr auto dtypes = std::to_array<Dtype>({
    {"U64", at::kUInt64},
    {"I64", at::kLong},
    {"F64", at::kDouble},
    {"C64", at::kComplexFloat},
    {"F32", at::kFloat},
    {"U32", at::kUInt32},
    {"I32", at::kInt},
    {"BF16", at::kBFloat16},
    {"F16", at::kHalf},
    {"U16", at::kUInt16},
    {"I16", at::kShort},
    {"F8_E4M3", at::kFloat8_e4m3fn},
    {"F8_E5M2", at::kFloat8_e5m2},
    {"I8", at::kChar},
    {"U8", at::kByte},
    {"BOOL", at::kBool},
});

/// What the header says of one tensor. The offsets count from the end of the header.
struct Entry {
  std::string name;
  at::ScalarType type;
  std::vector<int64_t> shape;
  int64_t begin;
  int64_t end;
};

class Reader {
 public:
  explicit Reader(const fs::path& path) : path_(path.string()) {
    std::error_code error;
    unread_ = static_cast<int64_t>(fs::file_size(path, error));
    if (error) throw DataError("cannot read {}: {}", path_, error.message());
    file_.open(path, std::ios::binary);
    if (!file_) throw DataError("cannot read {}: {}", path_, system_reason());
  }

  NamedTensors read() {
    std::vector<Entry> entries = parse_header(read_header());
    std::ranges::sort(entries, {}, [](const Entry& e) { return std::pair(e.begin, e.end); });
    check_offsets(entries);
    NamedTensors tensors;
    for (const Entry& entry : entries) tensors[entry.name] = read_tensor(entry);
    return tensors;
  }

 private:
  template <class... Args>
  DataError damaged(fmt::format_string<Args...> cause, Args&&... args) const {
    return DataError("{} is not a valid safetensors file: {}; save or copy it again", path_,
                     fmt::format(cause, std::forward<Args>(args)...));
  }

  void read_bytes(void* target, int64_t count) {
    if (!file_.read(static_cast<char*>(target), count)) {
      throw DataError("cannot read {}: {}", path_, file_.eof() ? "it shrank" : system_reason());
    }
    unread_ -= count;
  }

  std::string read_header() {
    if (unread_ < length_bytes) throw damaged("it has only {} bytes", unread_);
    uint64_t length = 0;
    read_bytes(&length, length_bytes);
    if (std::cmp_greater(length, unread_)) {
      throw damaged("its header should have {} bytes, but only {} are left", length, unread_);
    }
    if (std::cmp_greater(length, max_safetensors_header_bytes)) {
      throw DataError("the header of {} has {} bytes, but the limit is {}; split the file", path_,
                      length, ByteSize{max_safetensors_header_bytes}.to_string());
    }
    std::string header(length, '\0');
    read_bytes(header.data(), std::ssize(header));
    return header;
  }

  /// Takes each tensor as the parser finishes it, which catches repeats and nesting early.
  std::vector<Entry> parse_header(const std::string& header) const {
    using Event = Json::parse_event_t;
    std::vector<Entry> entries;
    std::set<std::string> names;
    std::string name;
    const auto visit = [&](int depth, Event event, const Json& value) {
      if (depth == 0 && (event == Event::array_start || event == Event::value)) {
        throw damaged("its header is not a JSON object");
      }
      if ((depth > 1 && event == Event::object_start) ||
          (depth > 2 && event == Event::array_start)) {
        throw damaged("the entry of '{}' is nested too deeply", name);
      }
      if (depth != 1 || event == Event::object_start || event == Event::array_start) return true;
      if (event == Event::key) {
        name = value.get<std::string>();
        if (!names.insert(name).second) throw damaged("'{}' is listed twice", name);
        return true;
      }
      if (name != metadata_key) entries.push_back(parse_entry(name, value));
      return false;
    };
    try {
      [[maybe_unused]] const Json emptied = Json::parse(header, visit);
    } catch (const Json::exception&) {
      throw damaged("its header is not valid JSON{}", name.empty() ? "" : " after '" + name + "'");
    }
    return entries;
  }

  std::vector<int64_t> parse_sizes(const std::string& name, const Json& entry,
                                   const char* key) const {
    const auto is_size = [](const Json& item) {
      return item.is_number_unsigned() && std::in_range<int64_t>(item.get<uint64_t>());
    };
    const auto list = entry.find(key);
    if (list == entry.end() || !list->is_array() || !std::ranges::all_of(*list, is_size)) {
      throw damaged("the {} of '{}' must be a list of whole numbers", key, name);
    }
    return list->get<std::vector<int64_t>>();
  }

  Entry parse_entry(const std::string& name, const Json& entry) const {
    const auto field = entry.find("dtype");
    if (field == entry.end() || !field->is_string()) throw damaged("'{}' has no dtype", name);
    const auto dtype_name = field->get<std::string>();
    const auto* dtype = std::ranges::find(dtypes, dtype_name, &Dtype::name);
    if (dtype == dtypes.end()) {
      throw DataError("'{}' in {} has the dtype '{}', which is not supported; save it as F32", name,
                      path_, dtype_name);
    }
    const auto offsets = parse_sizes(name, entry, "data_offsets");
    if (offsets.size() != 2) throw damaged("'{}' needs two data_offsets", name);
    Entry result{name, dtype->type, parse_sizes(name, entry, "shape"), offsets[0], offsets[1]};
    check_shape(result);
    return result;
  }

  void check_shape(const Entry& entry) const {
    if (std::ssize(entry.shape) > max_safetensors_dimensions) {
      throw damaged("'{}' has {} dimensions, and the limit is {}", entry.name, entry.shape.size(),
                    max_safetensors_dimensions);
    }
    // The strides of an empty tensor must not overflow either, so zeros count as ones at first.
    auto bytes = static_cast<int64_t>(at::elementSize(entry.type));
    for (const int64_t size : entry.shape) {
      if (size > std::numeric_limits<int64_t>::max() / bytes) {
        throw damaged("the shape {} of '{}' is too large", entry.shape, entry.name);
      }
      bytes *= std::max<int64_t>(size, 1);
    }
    if (std::ranges::count(entry.shape, 0) > 0) bytes = 0;
    if (bytes != entry.end - entry.begin) {
      throw damaged("'{}' needs {} bytes for its shape {}, but has {}", entry.name, bytes,
                    entry.shape, entry.end - entry.begin);
    }
  }

  /// Runs before anything is allocated, so the tensors never take more memory than the file.
  void check_offsets(const std::vector<Entry>& sorted) const {
    int64_t position = 0;
    for (const Entry& entry : sorted) {
      if (entry.begin != position) {
        throw damaged("the data of '{}' starts at byte {}, not {}", entry.name, entry.begin,
                      position);
      }
      if (entry.end > unread_) {
        throw damaged("it ends {} bytes before '{}' does", entry.end - unread_, entry.name);
      }
      position = entry.end;
    }
    if (position != unread_) throw damaged("{} bytes belong to no tensor", unread_ - position);
  }

  at::Tensor read_tensor(const Entry& entry) {
    at::Tensor tensor = at::empty(entry.shape, entry.type);
    if (tensor.numel() == 0) return tensor;
    read_bytes(tensor.data_ptr(), entry.end - entry.begin);
    if (entry.type == at::kBool && tensor.view(at::kByte).max().item<int>() > 1) {
      throw damaged("'{}' holds a boolean that is neither 0 nor 1", entry.name);
    }
    return tensor;
  }

  std::string path_;
  std::ifstream file_;
  int64_t unread_ = 0;
};

const Dtype* dtype_of(const at::Tensor& tensor) {
  const auto* found = std::ranges::find(dtypes, tensor.scalar_type(), &Dtype::type);
  return found == dtypes.end() ? nullptr : found;
}

/// Why a file cannot hold this tensor, or nothing.
std::string obstacle(const std::string& name, const at::Tensor& tensor) {
  if (name == metadata_key) return "the format reserves that name";
  if (!tensor.defined() || tensor.is_meta()) return "it has no values";
  if (tensor.layout() != at::kStrided) return "it is not dense";
  if (tensor.dim() > max_safetensors_dimensions) return "it has too many dimensions";
  if (dtype_of(tensor) != nullptr) return {};
  return fmt::format("the format has no dtype {}", c10::toString(tensor.scalar_type()));
}

std::string quote(const fs::path& path, const std::string& name) {
  try {
    return Json(name).dump();
  } catch (const Json::exception&) {
    throw DataError("cannot write {:?} to {}: the name is not UTF-8", name, path.string());
  }
}

using OrderedTensors = std::vector<std::pair<std::string, at::Tensor>>;

/// Padded so that the data behind it is aligned.
std::string make_header(const fs::path& path, const OrderedTensors& tensors) {
  // Hugging Face's loaders look for this mark.
  std::string header = fmt::format(R"({{"{}":{{"format":"pt"}})", metadata_key);
  size_t position = 0;
  for (const auto& [name, tensor] : tensors) {
    header += fmt::format(R"(,{}:{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})",
                          quote(path, name), dtype_of(tensor)->name, fmt::join(tensor.sizes(), ","),
                          position, position + tensor.nbytes());
    position += tensor.nbytes();
  }
  header += '}';
  header.resize((header.size() + length_bytes - 1) / length_bytes * length_bytes, ' ');
  if (std::ssize(header) > max_safetensors_header_bytes) {
    throw DataError("cannot write {}: its header would pass the limit of {}; split the tensors",
                    path.string(), ByteSize{max_safetensors_header_bytes}.to_string());
  }
  return header;
}

}  // namespace

NamedTensors read_safetensors(const fs::path& path) { return Reader(path).read(); }

void write_safetensors(const fs::path& path, const NamedTensors& tensors) {
  OrderedTensors dense;
  for (const auto& [name, tensor] : tensors) {
    if (const std::string reason = obstacle(name, tensor); !reason.empty()) {
      throw DataError("cannot write '{}' to {}: {}", name, path.string(), reason);
    }
    dense.emplace_back(name, tensor.detach().resolve_conj().resolve_neg().cpu().contiguous());
  }
  std::ranges::stable_sort(dense, {}, [](const auto& item) { return dtype_of(item.second); });

  const std::string header = make_header(path, dense);
  const auto length = std::bit_cast<std::array<char, length_bytes>>(uint64_t{header.size()});
  const auto file = store_for(path)->create(path);
  file->write({length.data(), length.size()});
  file->write(header);
  for (const auto& [name, tensor] : dense) {
    file->write({static_cast<const char*>(tensor.const_data_ptr()), tensor.nbytes()});
  }
  file->finish();
}

}  // namespace composer
