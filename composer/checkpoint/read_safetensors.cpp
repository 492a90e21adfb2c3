#include <algorithm>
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
#include <composer/checkpoint/detail/deferred.h>
#include <composer/checkpoint/detail/dtypes.h>
#include <composer/checkpoint/detail/safetensors_format.h>
#include <composer/checkpoint/safetensors.h>

namespace composer {
namespace {

using detail::length_bytes;
using detail::metadata_key;
using Json = nlohmann::json;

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
  explicit Reader(detail::Input& file) : file_(&file), path_(file.name()), unread_(file.size()) {}

  NamedTensors read(const detail::Defer& defer) {
    NamedTensors tensors;
    for (const Entry& entry : read_entries()) {
      const auto locate = [position = file_->size() - unread_] { return position; };
      if (defer && defer({entry.name, entry.type, entry.shape, locate})) {
        tensors[entry.name] = detail::stand_in(entry.shape, entry.type);
        unread_ -= entry.end - entry.begin;
      } else {
        tensors[entry.name] = fill(at::empty(entry.shape, entry.type), entry.name);
      }
    }
    return tensors;
  }

 private:
  /// In the order of their data.
  std::vector<Entry> read_entries() {
    std::vector<Entry> entries = parse_header(read_header());
    std::ranges::sort(entries, {}, [](const Entry& e) { return std::pair(e.begin, e.end); });
    check_offsets(entries);
    return entries;
  }

  template <class... Args>
  DataError damaged(fmt::format_string<Args...> cause, Args&&... args) const {
    return DataError("{} is not a valid safetensors file: {}; save or copy it again", path_,
                     fmt::format(cause, std::forward<Args>(args)...));
  }

  void read_bytes(void* target, int64_t count) {
    file_->read(file_->size() - unread_, {static_cast<char*>(target), static_cast<size_t>(count)});
    unread_ -= count;
  }

  std::string read_header() {
    if (unread_ < length_bytes) throw damaged("it has only {} bytes", unread_);
    uint64_t length = 0;
    read_bytes(&length, length_bytes);
    if (std::cmp_greater(length, unread_)) {
      throw damaged("its header should have {} bytes, but only {} are left", length, unread_);
    }
    if (std::cmp_greater(length, detail::max_safetensors_header_bytes)) {
      throw DataError("the header of {} has {} bytes, but the limit is {}; split the file", path_,
                      length, ByteSize{detail::max_safetensors_header_bytes}.to_string());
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
    const detail::Dtype* dtype = detail::find_dtype(dtype_name);
    if (dtype == nullptr) {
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
    if (std::ssize(entry.shape) > detail::max_safetensors_dimensions) {
      throw damaged("'{}' has {} dimensions, and the limit is {}", entry.name, entry.shape.size(),
                    detail::max_safetensors_dimensions);
    }
    const auto bytes = detail::count_bytes(entry.shape, entry.type);
    if (!bytes) throw damaged("the shape {} of '{}' is too large", entry.shape, entry.name);
    if (bytes != entry.end - entry.begin) {
      throw damaged("'{}' needs {} bytes for its shape {}, but has {}", entry.name, *bytes,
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

  at::Tensor fill(at::Tensor tensor, const std::string& name) {
    if (tensor.numel() == 0) return tensor;
    read_bytes(tensor.data_ptr(), static_cast<int64_t>(tensor.nbytes()));
    if (tensor.scalar_type() == at::kBool && tensor.view(at::kByte).max().item<int>() > 1) {
      throw damaged("'{}' holds a boolean that is neither 0 nor 1", name);
    }
    return tensor;
  }

  detail::Input* file_;
  std::string path_;
  int64_t unread_;
};

}  // namespace

NamedTensors detail::read_safetensors_from(Input& file) { return Reader(file).read({}); }

NamedTensors detail::scan_safetensors(Input& file, const Defer& defer) {
  return Reader(file).read(defer);
}

NamedTensors read_safetensors(const std::filesystem::path& path) {
  return detail::read_safetensors_from(*detail::open_file(path));
}

}  // namespace composer
