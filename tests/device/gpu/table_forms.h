#pragma once

#include <ATen/ATen.h>

#include <tests/support/test.h>

namespace composer::test {

/// A number that differs in its last bit of fp32 is now and then rounded to the other side in fp16.
inline void check_close(const at::Tensor& found, const at::Tensor& expected) {
  REQUIRE(found.sizes() == expected.sizes());
  REQUIRE(found.dtype() == expected.dtype());
  const at::Tensor got = found.cpu().to(at::kDouble);
  const at::Tensor wanted = expected.cpu().to(at::kDouble);
  if (found.scalar_type() == at::kHalf) {
    CHECK(got.allclose(wanted, 0x1p-9, 1e-4));
    CHECK(got.ne(wanted).sum().item<int64_t>() <= 1 + (got.numel() / 100));
  } else {
    CHECK(got.allclose(wanted, 1e-4, 1e-5));
  }
}

}  // namespace composer::test
