// Datasets' files, made in memory.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <numeric>
#include <string>
#include <vector>

#include <archive.h>
#include <archive_entry.h>
#include <zlib.h>

#include <composer/base/detail/files.h>
#include <composer/base/random.h>
#include <composer/core/dataset.h>

namespace composer::test {

/// Contents by name.
using Files = std::map<std::string, std::string>;

inline Batch batch_of(const Dataset& dataset, const std::vector<int64_t>& indices,
                      uint64_t key = 0) {
  return dataset.batch(indices, RandomKey(key));
}

inline Batch all_of(const Dataset& dataset) {
  std::vector<int64_t> indices(*dataset.size());
  std::iota(indices.begin(), indices.end(), 0);
  return batch_of(dataset, indices);
}

/// Byte i is i mod 251, as in the recorded pickles.
inline std::string pixels(size_t count) {
  std::string bytes(count, '\0');
  for (size_t i = 0; i < count; ++i) bytes[i] = static_cast<char>(i % 251);
  return bytes;
}

inline std::string idx_header(std::initializer_list<uint32_t> sizes) {
  std::string bytes{0, 0, 8, static_cast<char>(sizes.size())};
  for (const uint32_t size : sizes) {
    for (int shift = 24; shift >= 0; shift -= 8) bytes += static_cast<char>(size >> shift);
  }
  return bytes;
}

inline std::string idx_images(uint32_t count) {
  return idx_header({count, 28, 28}) + pixels(size_t{count} * 28 * 28);
}

inline std::string idx_labels(std::initializer_list<char> labels) {
  return idx_header({static_cast<uint32_t>(labels.size())}).append(labels);
}

/// The two images of the recorded pickles.
inline std::string cifar_binary_batch(char first_label = 6, char second_label = 9) {
  const std::string images = pixels(size_t{2} * 3072);
  return first_label + images.substr(0, 3072) + second_label + images.substr(3072);
}

/// All six batch files, with `prefix` and `suffix` around their names.
inline Files cifar_batches(const std::string& prefix, const std::string& suffix,
                           const std::string& batch) {
  Files files;
  for (const auto* name : {"data_batch_1", "data_batch_2", "data_batch_3", "data_batch_4",
                           "data_batch_5", "test_batch"}) {
    files[std::string(prefix).append(name).append(suffix)] = batch;
  }
  return files;
}

/// See scripts/record/pickles.py.
inline std::string recorded_pickle(const std::string& name) {
  return detail::read_file("tests/datasets/pickles/" + name + ".pickle", 1 << 20);
}

/// Python 2's batch, with its labels under CIFAR-100's key and the second of them 99.
inline Files cifar100_pickles() {
  std::string batch = recorded_pickle("batch_python2");
  batch.replace(batch.find("U\x06labels"), 8, "U\013fine_labels");
  batch[batch.find("K\x06K\x09") + 3] = 99;
  return {{"cifar-100-python/train", batch}, {"cifar-100-python/test", batch}};
}

inline std::string gzipped(std::string bytes) {
  constexpr int gzip_window = 15 + 16;
  z_stream stream{};
  deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, gzip_window, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_in = bytes.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

inline std::string tarred(const Files& files) {
  std::string bytes(1 << 20, '\0');
  size_t used = 0;
  archive* writer = archive_write_new();
  archive_write_set_format_ustar(writer);
  archive_write_open_memory(writer, bytes.data(), bytes.size(), &used);
  for (const auto& [name, content] : files) {
    archive_entry* entry = archive_entry_new();
    archive_entry_set_pathname(entry, name.c_str());
    archive_entry_set_filetype(entry, AE_IFREG);
    archive_entry_set_size(entry, std::ssize(content));
    archive_write_header(writer, entry);
    archive_write_data(writer, content.data(), content.size());
    archive_entry_free(entry);
  }
  archive_write_free(writer);
  bytes.resize(used);
  return bytes;
}

/// Changes, inserts or removes a few bytes, mostly near the ends, where a file's structure is.
inline std::string mutated(std::string bytes, int64_t seed) {
  RandomStream random(RandomKey().with(seed));
  for (int64_t edits = 1 + random.below(3); edits > 0 && !bytes.empty(); --edits) {
    const int64_t size = std::ssize(bytes);
    const int64_t offset = random.below(std::min<int64_t>(size, int64_t{16} << random.below(7)));
    const int64_t at = random.below(3) == 0 ? size - 1 - offset : offset;
    const auto byte = static_cast<char>(random());
    switch (random.below(8)) {
      case 0:
        bytes.resize(at);
        break;
      case 1:
        bytes.erase(at, 1);
        break;
      case 2:
        bytes.insert(at, 1, byte);
        break;
      default:
        bytes[at] = byte;
    }
  }
  return bytes;
}

}  // namespace composer::test
