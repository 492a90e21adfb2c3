#include <composer/base/error.h>
#include <composer/base/name_pattern.h>
#include <composer/base/time.h>

#include <tests/support/test.h>

namespace composer::test::name_pattern_test {

TEST_CASE("placeholders are filled once, with Python's formats") {
  const NameFields fields{.run_name = "{rank}", .time = Timestamp{.epoch = 2, .batch = 31}};
  CHECK(fill_name("{run_name}/ep{epoch}-ba{batch:06d}-{{x}}", fields) == "{rank}/ep2-ba000031-{x}");
  CHECK_FAILS(ConfigError, "{step} is no placeholder here", fill_name("{step}", fields));
  CHECK_FAILS(ConfigError, "{batch} is no placeholder here", fill_name("{batch}", {}));
  CHECK_FAILS(ConfigError, "does not work", fill_name("{batch:0999999999d}", fields));
  CHECK_FAILS(ConfigError, "without its partner", fill_name("{batch", fields));
}

}  // namespace composer::test::name_pattern_test
