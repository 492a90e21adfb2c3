#pragma once

#include <filesystem>

#include <composer/base/detail/files.h>

#include <tests/support/needs.h>

namespace composer::test {

/// Tests download nothing, so those on real images are skipped unless set-up has found them.
inline Needs needs_fashion_mnist() {
  return {"Fashion-MNIST",
          std::filesystem::exists("/usr/share/datasets/fashion-mnist") ||
              std::filesystem::exists(detail::cache_folder() /
                                      "datasets/fashion_mnist/t10k-images-idx3-ubyte.gz")};
}

}  // namespace composer::test
