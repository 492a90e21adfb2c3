// Keeps two runs from writing one folder. No claim outlives its process, however that ends.
#pragma once

#include <filesystem>
#include <string>

#include <composer/base/detail/descriptor.h>

namespace composer::detail {

/// A lock on the folder's `.lock` file. Where locks do not exist, as in an object store, that file
/// names the owner instead. A second run is then refused on the owner's machine; on another, it
/// cannot tell a dead owner from a live one, so it takes over and the owner fails its next `check`.
class Claim {
 public:
  explicit Claim(std::string folder);
  ~Claim();
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;

  /// Throws DataError if another run has taken the folder. A deleted lock is made again.
  void check();

 private:
  /// Returns false if the file system has no locks.
  bool lock(const std::filesystem::path& path);
  void sign();
  std::string owner() const;

  std::string folder_;
  std::string lock_file_;
  Descriptor locked_;
  /// Empty if the lock is on the folder's own file.
  std::string token_;
};

}  // namespace composer::detail
