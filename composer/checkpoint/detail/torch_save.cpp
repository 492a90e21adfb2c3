// Both formats hold a pickle, which describes tensors as views of storages, and the storages'
// bytes.
#include <composer/checkpoint/detail/torch_save.h>

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <ATen/ATen.h>

#include <composer/base/detail/pickle_opcodes.h>
#include <composer/checkpoint/detail/deferred.h>
#include <composer/checkpoint/detail/pickled_weights.h>
#include <composer/checkpoint/detail/torch_save_damage.h>
#include <composer/checkpoint/detail/torch_zip.h>

namespace composer::detail {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view zip_signature = "PK\3\4";
/// The integer in the old format's first pickle.
constexpr std::string_view legacy_signature = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";

/// A way in which Composer packs a checkpoint.
struct Packing {
  size_t offset;
  std::string_view signature;
  std::string_view unpacker;
};

constexpr auto packings = std::to_array<Packing>({
    {0, "\x1f\x8b\x08", "gunzip"},
    {0, "BZh", "bunzip2"},
    {0, "\xfd\x37zXZ", "unxz"},
    {0, "\x5d\0\0"sv, "unlzma"},
    {0, "\x28\xb5\x2f\xfd", "unzstd"},
    {0, "\x04\x22\x4d\x18", "unlz4"},
    {257, "ustar", "tar -xf"},
});

std::string start_of(Input& file) { return file.read_text(0, std::min<int64_t>(file.size(), 512)); }

bool is_legacy(std::string_view start) {
  // From protocol 4 on, a frame comes first.
  return start.starts_with('\x80') && start.find(legacy_signature) <= 11;
}

const Packing* packing_of(std::string_view start) {
  const auto* found = std::ranges::find_if(packings, [&](const Packing& packing) {
    return start.find(packing.signature, packing.offset) == packing.offset;
  });
  return found == packings.end() ? nullptr : found;
}

/// Where a storage is in the file, and how to read it.
struct Stored {
  int64_t position;
  int64_t bytes;
  std::function<void(std::span<char>)> read;
  /// As in a FiledTensor.
  std::function<int64_t()> locate;
};

at::Tensor read_storage(const Input& file, const PickledTensor& tensor, const Stored& stored) {
  const auto width = static_cast<int64_t>(at::elementSize(tensor.type));
  const at::Tensor storage = at::empty({(stored.bytes + width - 1) / width}, tensor.type);
  const std::span bytes(static_cast<char*>(storage.data_ptr()), stored.bytes);
  stored.read(bytes);
  if (tensor.type == at::kBool && std::ranges::any_of(bytes, [](uint8_t b) { return b > 1; })) {
    throw damaged_torch_save(file, "{:?} holds a boolean that is neither 0 nor 1", tensor.name);
  }
  return storage;
}

at::Tensor view_of(const at::Tensor& storage, const PickledTensor& tensor) {
  at::Tensor view = storage.as_strided(tensor.shape, tensor.strides, tensor.offset);
  if (tensor.is_conjugate) view = view.conj();
  return tensor.is_negative ? at::_neg_view(view) : view;
}

bool lies_in_order(const PickledTensor& tensor) {
  int64_t stride = 1;
  for (size_t dim = tensor.shape.size(); dim-- > 0; stride *= tensor.shape[dim]) {
    if (tensor.shape[dim] > 1 && tensor.strides[dim] != stride) return false;
  }
  return !tensor.is_conjugate && !tensor.is_negative;
}

bool is_deferred(const PickledTensor& tensor, const Stored& stored, const Defer& defer) {
  if (!defer || !lies_in_order(tensor)) return false;
  const int64_t skipped = tensor.offset * static_cast<int64_t>(at::elementSize(tensor.type));
  return defer({std::string(tensor.name), tensor.type, tensor.shape,
                [locate = stored.locate, skipped] { return locate() + skipped; }});
}

/// Reads each storage once, in the order of the file, which a remote one is read ahead in.
NamedTensors read_tensors(const Input& file, std::vector<PickledTensor> tensors, const Defer& defer,
                          const std::function<Stored(std::string_view key)>& locate) {
  std::ranges::stable_sort(tensors, {}, [&](auto& t) { return locate(t.storage.key).position; });
  std::map<std::string_view, at::Tensor> storages;
  int64_t unread = file.size();
  NamedTensors named;
  for (const PickledTensor& tensor : tensors) {
    const Stored stored = locate(tensor.storage.key);
    if (stored.bytes != tensor.storage.bytes) {
      throw damaged_torch_save(file, "the storage of {:?} has {} bytes, not {}", tensor.name,
                               stored.bytes, tensor.storage.bytes);
    }
    if (named.contains(tensor.name)) {
      throw damaged_torch_save(file, "{:?} is listed twice", tensor.name);
    }
    if (is_deferred(tensor, stored, defer)) {
      named.emplace(tensor.name, stand_in(tensor.shape, tensor.type));
      continue;
    }
    at::Tensor& storage = storages[tensor.storage.key];
    if (!storage.defined()) {
      unread -= stored.bytes;
      if (unread < 0) throw damaged_torch_save(file, "its storages overlap");
      storage = read_storage(file, tensor, stored);
    }
    if (storage.scalar_type() != tensor.type) {
      throw damaged_torch_save(file, "{:?} shares a storage of another dtype", tensor.name);
    }
    named.emplace(tensor.name, view_of(storage, tensor));
  }
  return named;
}

DataError big_endian(const Input& file) {
  return DataError("{} is from a big-endian machine; load and save it in PyTorch on this one",
                   file.name());
}

NamedTensors read_zip(Input& file, const Defer& defer) {
  const auto zip = std::make_shared<TorchZip>(file);
  if (zip->contains("constants.pkl")) {
    throw DataError(
        "{} is a TorchScript archive, which is code; in PyTorch, write its weights with "
        "torch.save(torch.jit.load(path).state_dict(), new_path)",
        file.name());
  }
  const Pickle pickle(zip->read_text("data.pkl"), file.name());
  if (zip->contains("byteorder") && zip->read_text("byteorder") != "little") throw big_endian(file);
  return read_tensors(file, find_weights(pickle.root(), file), defer, [&](std::string_view key) {
    const auto& record = zip->at(fmt::format("data/{}", key));
    return Stored{record.position, record.size,
                  [&zip, &record](std::span<char> target) { zip->read(record, target); },
                  [zip, &record] { return zip->locate(record); }};
  });
}

/// The pickle at `position`, which moves past it. Only its last opcode tells how long it is.
Pickle next_pickle(Input& file, int64_t& position) {
  const int64_t left = file.size() - position;
  for (int64_t guess = 4096;; guess *= 4) {
    std::string bytes = file.read_text(position, std::min(guess, left));
    if (const auto size = pickle_size(bytes)) {
      position += *size;
      return Pickle(std::move(bytes), file.name());
    }
    if (guess >= left) throw damaged_torch_save(file, "it is truncated");
  }
}

void collect_storages(const PickleValue* value, std::map<std::string_view, PickledStorage>& found) {
  if (value == nullptr) return;
  if (const auto storage = as_storage(*value)) found.emplace(storage->key, *storage);
  for (const auto* part : {value->arguments, value->state}) collect_storages(part, found);
  for (const auto* item : value->items) collect_storages(item, found);
  for (const auto& [key, item] : value->entries) {
    for (const auto* part : {key, item}) collect_storages(part, found);
  }
}

/// Five pickles, the last of which lists the storages that follow, each behind its length.
NamedTensors read_legacy(Input& file, const Defer& defer) {
  int64_t position = 0;
  const Pickle signature = next_pickle(file, position);
  const Pickle version = next_pickle(file, position);
  const Pickle machine = next_pickle(file, position);
  const Pickle saved = next_pickle(file, position);
  const Pickle keys = next_pickle(file, position);
  const PickleValue* little_endian = machine.root().find("little_endian");
  if (little_endian != nullptr && little_endian->integer == 0) throw big_endian(file);
  const auto tensors = find_weights(saved.root(), file);

  std::map<std::string_view, PickledStorage> storages;
  collect_storages(&saved.root(), storages);
  std::map<std::string_view, int64_t> positions;
  for (const PickleValue* key : keys.root().items) {
    const auto storage = storages.find(key->text);
    if (storage == storages.end()) throw damaged_torch_save(file, "a storage has no known dtype");
    positions[storage->first] = position + int64_t{sizeof(int64_t)};
    position = positions[storage->first] + storage->second.bytes;
    if (position > file.size()) throw damaged_torch_save(file, "it is truncated");
  }
  return read_tensors(file, tensors, defer, [&](std::string_view key) {
    const auto start = positions.find(key);
    if (start == positions.end()) throw damaged_torch_save(file, "it has no storage {:?}", key);
    return Stored{start->second, storages.at(key).bytes,
                  [&file, start](std::span<char> target) { file.read(start->second, target); },
                  [first = start->second] { return first; }};
  });
}

}  // namespace

bool is_torch_save(Input& file) {
  const std::string start = start_of(file);
  // A safetensors file opens with a length, which may look like a signature, and then with JSON.
  if (start.find('{', 8) == 8) return false;
  return start.starts_with(zip_signature) || is_legacy(start) || packing_of(start) != nullptr;
}

NamedTensors read_torch_save(Input& file) { return scan_torch_save(file, {}); }

NamedTensors scan_torch_save(Input& file, const Defer& defer) {
  const std::string start = start_of(file);
  if (start.starts_with(zip_signature)) return read_zip(file, defer);
  if (is_legacy(start)) return read_legacy(file, defer);
  if (const Packing* packing = packing_of(start)) {
    throw DataError(
        "{} is compressed or is an archive; unpack it with `{}`, and give the .pt file that "
        "comes out",
        file.name(), packing->unpacker);
  }
  throw damaged_torch_save(file, "it starts as neither of its formats does");
}

}  // namespace composer::detail
