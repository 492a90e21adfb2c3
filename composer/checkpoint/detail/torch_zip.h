// The zip archives of torch.save, whose records are not compressed. LibTorch's own reader skips
// their checksums, and libarchive visits every record to reach one.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include <composer/base/detail/store.h>

namespace composer::detail {

class TorchZip {
 public:
  struct Record {
    std::string name;
    /// Where its header starts.
    int64_t position;
    /// No more than the file's.
    int64_t size;
    uint32_t crc;
  };

  /// Reads the archive's directory.
  explicit TorchZip(Input& file);

  /// Names leave out the folder that holds all records.
  bool contains(std::string_view name) const { return records_.contains(name); }
  const Record& at(std::string_view name) const;

  /// Fills `target`, which has the record's size, and checks it.
  void read(const Record& record, std::span<char> target);
  std::string read_text(std::string_view name);
  /// Where the record's bytes start. The first call checks them, a few megabytes at a time.
  int64_t locate(const Record& record);

 private:
  int64_t start_of(const Record& record);
  void check(const Record& record, uint32_t crc) const;
  std::string read_range(int64_t position, int64_t size);
  std::string read_directory();
  /// Takes the first entry from `directory`.
  void add_record(std::string_view& directory);

  Input& file_;
  std::map<std::string, Record, std::less<>> records_;
  /// What `locate` has found, by the record's position.
  std::map<int64_t, int64_t> checked_;
};

}  // namespace composer::detail
