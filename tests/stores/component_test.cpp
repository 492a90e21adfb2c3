#include <composer/base/detail/component.h>
#include <composer/base/error.h>

#include <tests/support/test.h>

namespace composer::test::component_test {

TEST_CASE("a component beside the library adds its stores") {
  const detail::Extensions extensions =
      detail::load_component(detail::component_path("http_store"), "fix");
  CHECK(extensions.stores.size() == 2);
  CHECK(extensions.stores.contains("https"));
}

TEST_CASE("a library that cannot be a component is refused with the cause and the fix") {
  const TemporaryFolder folder;
  CHECK_FAILS(ConfigError, "No such file or directory); install it",
              detail::load_component(detail::component_path("absent"), "install it"));
  CHECK_FAILS(ConfigError, "cannot load text.so",
              detail::load_component(folder.write("text.so", "text"), "install it"));
  CHECK_FAILS(ConfigError, "is not a component of composer; install it",
              detail::load_component(detail::component_path("download"), "install it"));
  CHECK_FAILS(ConfigError, "was built for composer 0.0.1, and this is",
              detail::load_component(detail::component_path("other_version"), "install it"));
}

}  // namespace composer::test::component_test
