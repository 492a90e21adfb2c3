#include <algorithm>
#include <charconv>
#include <set>
#include <utility>

#include <nlohmann/json.hpp>

#include <composer/base/detail/divide_up.h>
#include <composer/checkpoint/detail/dtypes.h>
#include <composer/checkpoint/detail/manifest.h>
#include <composer/checkpoint/detail/manifest_fields.h>
#include <composer/checkpoint/detail/safetensors_format.h>
#include <composer/checkpoint/detail/time_counters.h>

namespace composer::detail {
namespace {

using Json = nlohmann::json;

constexpr int max_depth = 16;

/// What is wrong, before it is known of which file.
class Flaw : public Error {
 public:
  using Error::Error;
};

const Json& field(const Json& object, const char* key, bool (Json::*has_type)() const noexcept) {
  const auto found = object.find(key);
  if (found == object.end() || !((*found).*has_type)()) {
    throw Flaw("'{}' is missing or has the wrong type", key);
  }
  return *found;
}

int64_t to_count(const Json& value, const char* key) {
  if (!value.is_number_unsigned() || !std::in_range<int64_t>(value.get<uint64_t>())) {
    throw Flaw("'{}' holds something other than a count", key);
  }
  return value.get<int64_t>();
}

void read(const Json& object, const char* key, int64_t& count) {
  count = to_count(field(object, key, &Json::is_number), key);
}
void read(const Json& object, const char* key, double& number) {
  field(object, key, &Json::is_number).get_to(number);
}
void read(const Json& object, const char* key, bool& flag) {
  field(object, key, &Json::is_boolean).get_to(flag);
}
void read(const Json& object, const char* key, std::string& text) {
  field(object, key, &Json::is_string).get_to(text);
}
void read(const Json& object, const char* key, std::vector<int64_t>& sizes) {
  for (const Json& size : field(object, key, &Json::is_array)) sizes.push_back(to_count(size, key));
}

template <class T>
T get(const Json& object, const char* key) {
  T value{};
  read(object, key, value);
  return value;
}

CheckpointInfo parse_info(const Json& root) {
  CheckpointInfo info;
  read(root, "name", info.name);
  read(root, "run_name", info.run_name);
  read(root, "run_id", info.run_id);
  info.seed = get<int64_t>(root, "seed");
  if (root.contains("ranks")) read(root, "ranks", info.ranks);
  const Json& time = field(root, "time", &Json::is_object);
  for_each_counter(info.time, [&](const char* name, auto& value) { read(time, name, value); });
  read(root, "hparams", info.hparams);
  if (root.contains("surgery")) {
    const Json& surgery = field(root, "surgery", &Json::is_object);
    for (const auto& item : surgery.items()) {
      read(surgery, item.key().c_str(), info.surgery[item.key()]);
    }
  }
  if (root.contains("conventions")) {
    for (const auto& item : field(root, "conventions", &Json::is_object).items()) {
      const Json& words = item.value();
      if (!words.is_array() || !std::ranges::all_of(words, &Json::is_string)) {
        throw Flaw("the convention '{}' is no list of strings", item.key());
      }
      words.get_to(info.conventions[item.key()]);
    }
  }
  for (const auto& score : field(root, "scores", &Json::is_object).items()) {
    if (!score.value().is_number()) throw Flaw("the score '{}' is no number", score.key());
    score.value().get_to(info.scores[score.key()]);
  }
  read(root, "saved_at", info.saved_at);
  read(root, "sequence", info.sequence);
  read(root, "permanent", info.permanent);
  read(root, "weights_only", info.weights_only);
  read(root, "diverged", info.diverged);
  return info;
}

std::vector<uint32_t> parse_checksums(const std::string& name, const Json& entry, const char* key,
                                      int64_t count) {
  constexpr int64_t width = 8;
  const auto digits = get<std::string>(entry, key);
  std::vector<uint32_t> sums;
  bool is_valid = std::ssize(digits) == width * count;
  for (size_t done = 0; is_valid && done < digits.size(); done += width) {
    const char* end = &digits[done] + width;
    is_valid = std::from_chars(&digits[done], end, sums.emplace_back(), 16).ptr == end;
  }
  if (!is_valid) throw Flaw("'{}' of {} is not {} hexadecimal digits", key, name, width * count);
  return sums;
}

Manifest::File parse_file(const std::string& name, const Json& entry) {
  // A manifest must not make us read anything outside its folder.
  const auto is_plain = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '.' || c == '-' || c == '_';
  };
  if (!name.ends_with(".safetensors") || !std::ranges::all_of(name, is_plain)) {
    throw Flaw("{:?} is not the name of a file in a checkpoint", name);
  }
  Manifest::File file{.bytes = get<int64_t>(entry, "bytes"),
                      .crc32c = parse_checksums(name, entry, "crc32c", 1).front()};
  if (entry.contains("block_crc32c")) {
    const int64_t blocks = divide_up(file.bytes, checksum_block_bytes);
    file.block_crc32c = parse_checksums(name, entry, "block_crc32c", blocks);
  }
  return file;
}

bool lies_within(const Manifest::Piece& piece, const std::vector<int64_t>& shape) {
  if (piece.offset.size() != shape.size() || piece.shape.size() != shape.size()) return false;
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    if (piece.shape[dim] > shape[dim] - piece.offset[dim]) return false;
  }
  return true;
}

bool overlap(const Manifest::Piece& a, const Manifest::Piece& b) {
  for (size_t dim = 0; dim < a.shape.size(); ++dim) {
    const int64_t end = std::min(a.offset[dim] + a.shape[dim], b.offset[dim] + b.shape[dim]);
    if (end <= std::max(a.offset[dim], b.offset[dim])) return false;
  }
  return true;
}

bool is_covered_exactly(const Manifest::Tensor& tensor, int64_t bytes) {
  for (auto piece = tensor.pieces.begin(); piece != tensor.pieces.end(); ++piece) {
    const auto overlaps = [&](const Manifest::Piece& other) { return overlap(*piece, other); };
    if (!lies_within(*piece, tensor.shape) || std::any_of(tensor.pieces.begin(), piece, overlaps)) {
      return false;
    }
    bytes -= count_bytes(piece->shape, tensor.dtype).value();
  }
  return bytes == 0 && !tensor.pieces.empty();
}

Manifest::Tensor parse_tensor(const std::string& name, const Json& entry) {
  const Dtype* dtype = find_dtype(get<std::string>(entry, "dtype"));
  if (dtype == nullptr) throw Flaw("the dtype of '{}' is unknown", name);
  Manifest::Tensor tensor{dtype->type, get<std::vector<int64_t>>(entry, "shape")};
  for (const Json& item : field(entry, "pieces", &Json::is_array)) {
    Manifest::Piece& piece = tensor.pieces.emplace_back();
    read(item, "file", piece.file);
    read(item, "key", piece.key);
    read(item, "offset", piece.offset);
    read(item, "shape", piece.shape);
  }
  const auto bytes = count_bytes(tensor.shape, tensor.dtype);
  if (!bytes || std::ssize(tensor.shape) > max_safetensors_dimensions ||
      std::ssize(tensor.pieces) > max_tensor_pieces) {
    throw Flaw("'{}' has too many elements, dimensions or pieces", name);
  }
  if (!is_covered_exactly(tensor, *bytes)) throw Flaw("the pieces of '{}' do not make it up", name);
  return tensor;
}

/// No stored tensor serves twice, so a checkpoint never takes more memory than its files suggest.
void check_sources(const Manifest& manifest) {
  std::set<std::pair<std::string_view, std::string_view>> used;
  for (const auto& [name, tensor] : manifest.tensors) {
    for (const Manifest::Piece& piece : tensor.pieces) {
      if (!manifest.files.contains(piece.file) || !used.emplace(piece.file, piece.key).second) {
        throw Flaw("a piece of '{}' has no place of its own in the files", name);
      }
    }
  }
}

Json parse_json(std::string_view text) {
  // The parser's own depth callback takes quadratic time in a large object.
  int depth = 0;
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\\') {
      ++i;
    } else if (text[i] == '"') {
      quoted = !quoted;
    } else if (!quoted && (text[i] == '}' || text[i] == ']')) {
      depth = std::max(depth - 1, 0);
    } else if (!quoted && (text[i] == '{' || text[i] == '[') && ++depth > max_depth) {
      throw Flaw("it is nested more than {} deep", max_depth);
    }
  }
  Json root = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!root.is_object()) throw Flaw("it is not a JSON object");
  return root;
}

bool has_its_checksum(std::string_view text, const Json& root) {
  const std::string key(manifest_checksum_key);
  const std::string_view covered = text.substr(0, text.rfind('"' + key));
  return get<std::string>(root, key.c_str()) == checksum_text(covered);
}

}  // namespace

Manifest parse_manifest(std::string_view text, std::string_view file) {
  try {
    const Json root = parse_json(text);
    if (get<std::string>(root, "format") != manifest_format) {
      throw Flaw("it is not a checkpoint's manifest");
    }
    const auto version = get<int64_t>(root, "format_version");
    if (version > checkpoint_format_version && has_its_checksum(text, root)) {
      throw DataError("{} has format version {}, and this release reads up to {}; upgrade composer",
                      file, version, checkpoint_format_version);
    }
    if (version != checkpoint_format_version) {
      throw Flaw("its format version is {}, not {}", version, checkpoint_format_version);
    }
    Manifest manifest{.info = parse_info(root)};
    for (const auto& item : field(root, "files", &Json::is_object).items()) {
      manifest.files[item.key()] = parse_file(item.key(), item.value());
    }
    for (const auto& item : field(root, "tensors", &Json::is_object).items()) {
      manifest.tensors[item.key()] = parse_tensor(item.key(), item.value());
    }
    check_sources(manifest);
    if (!has_its_checksum(text, root)) throw Flaw("its checksum does not match");
    return manifest;
  } catch (const Flaw& flaw) {
    throw DamagedCheckpoint("{} is damaged: {}", file, flaw.what());
  }
}

}  // namespace composer::detail
