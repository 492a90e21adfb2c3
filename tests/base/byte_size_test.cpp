#include <composer/base/byte_size.h>
#include <composer/base/error.h>

#include <tests/support/test.h>

namespace composer::test::byte_size_test {

TEST_CASE("sizes have decimal and binary units") {
  CHECK(ByteSize::parse("180MB").bytes == 180'000'000);
  CHECK(ByteSize::parse("1.5 gib").bytes == 1'610'612'736);
  CHECK(ByteSize::parse("4096").bytes == 4096);
  CHECK(ByteSize::parse("1.5GiB").to_string() == "1536MiB");
  CHECK(detail::format_bytes(1'234'000'000) == "1.23 GB");
  CHECK_FAILS(ConfigError, "is not a size", ByteSize::parse("-1MB"));
  CHECK_FAILS(ConfigError, "is not a size", ByteSize::parse("lots"));
}

}  // namespace composer::test::byte_size_test
