#include <algorithm>
#include <array>
#include <bit>
#include <string>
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

// The most that is copied at once, of a tensor that is on a device or not in order.
constexpr int64_t slice_bytes = int64_t{1} << 20;
// The most that is asked of a RowSource at once.
constexpr int64_t fetched_bytes = int64_t{4} << 20;

const detail::Dtype* dtype_of(const at::Tensor& tensor) {
  return detail::find_dtype(tensor.scalar_type());
}

/// Why a file cannot hold this tensor, or nothing.
std::string obstacle(const std::string& name, const at::Tensor& tensor, bool has_source) {
  if (name == metadata_key) return "the format reserves that name";
  if (!tensor.defined() || (tensor.is_meta() && !has_source)) return "it has no values";
  if (tensor.layout() != at::kStrided) return "it is not dense";
  if (tensor.dim() > detail::max_safetensors_dimensions) return "it has too many dimensions";
  if (dtype_of(tensor) != nullptr) return {};
  return fmt::format("the format has no dtype {}", c10::toString(tensor.scalar_type()));
}

std::string quote(std::string_view path, const std::string& name) {
  try {
    return Json(name).dump();
  } catch (const Json::exception&) {
    throw DataError("cannot write {:?} to {}: the name is not UTF-8", name, path);
  }
}

using OrderedTensors = std::vector<std::pair<std::string, at::Tensor>>;

/// Padded so that the data behind it is aligned.
std::string make_header(std::string_view path, const OrderedTensors& tensors) {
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
  if (std::ssize(header) > detail::max_safetensors_header_bytes) {
    throw DataError("cannot write {}: its header would pass the limit of {}; split the tensors",
                    path, ByteSize{detail::max_safetensors_header_bytes}.to_string());
  }
  return header;
}

/// Writes a slice at a time, in `scratch`, unless the tensor can be written as it lies.
void write_values(detail::Output& file, const at::Tensor& tensor, std::vector<char>& scratch) {
  const auto bytes = static_cast<int64_t>(tensor.nbytes());
  if (bytes == 0) return;
  if (tensor.is_cpu() && tensor.is_contiguous() && !tensor.is_conj() && !tensor.is_neg()) {
    file.write({static_cast<const char*>(tensor.const_data_ptr()), tensor.nbytes()});
  } else if (bytes <= slice_bytes) {
    scratch.resize(slice_bytes);
    at::from_blob(scratch.data(), tensor.sizes(), tensor.scalar_type()).copy_(tensor);
    file.write({scratch.data(), tensor.nbytes()});
  } else if (tensor.size(0) == 1) {
    write_values(file, tensor[0], scratch);
  } else {
    const int64_t rows = std::max<int64_t>(1, slice_bytes / (bytes / tensor.size(0)));
    for (int64_t row = 0; row < tensor.size(0); row += rows) {
      write_values(file, tensor.slice(0, row, row + rows), scratch);
    }
  }
}

void write_rows(detail::Output& file, const std::string& name, const at::Tensor& stand_in,
                const detail::RowSource& source, std::vector<char>& scratch) {
  if (stand_in.numel() == 0) return;
  const int64_t rows = stand_in.size(0);
  const int64_t step =
      std::max<int64_t>(1, fetched_bytes / (static_cast<int64_t>(stand_in.nbytes()) / rows));
  for (int64_t row = 0; row < rows; row += step) {
    write_values(file, source(name, {row, std::min(row + step, rows), rows}), scratch);
  }
}

}  // namespace

void detail::stream_safetensors(Output& file, std::string_view name, const NamedTensors& tensors,
                                const RowSource& source) {
  OrderedTensors ordered;
  for (const auto& [key, tensor] : tensors) {
    if (const std::string reason = obstacle(key, tensor, source != nullptr); !reason.empty()) {
      throw DataError("cannot write '{}' to {}: {}", key, name, reason);
    }
    ordered.emplace_back(key, tensor.detach());
  }
  std::ranges::stable_sort(ordered, {}, [](const auto& item) { return dtype_of(item.second); });

  const std::string header = make_header(name, ordered);
  const auto length = std::bit_cast<std::array<char, length_bytes>>(uint64_t{header.size()});
  file.write({length.data(), length.size()});
  file.write(header);
  std::vector<char> scratch;
  for (const auto& [key, tensor] : ordered) {
    if (tensor.is_meta()) {
      write_rows(file, key, tensor, source, scratch);
    } else {
      write_values(file, tensor, scratch);
    }
  }
  file.finish();
}

void detail::write_safetensors_to(Output& file, std::string_view name,
                                  const NamedTensors& tensors) {
  stream_safetensors(file, name, tensors, {});
}

void write_safetensors(const std::filesystem::path& path, const NamedTensors& tensors) {
  detail::write_safetensors_to(*detail::store_for(path)->create(path),
                               detail::display_location(path.string()), tensors);
}

}  // namespace composer
