// Times and sizes.
#include <composer/base/time.h>

#include <composer/base/byte_size.h>

#include <tests/fuzz/target.h>

namespace composer::fuzz {
namespace {

bool check_time(std::string_view text) {
  const auto time = unless_refused<ConfigError>([&] { return Time::parse(text, TimeUnit::epoch); });
  if (time) require(Time::parse(time->to_string()) == *time, "a time's text gives it back");
  const auto size = unless_refused<ConfigError>([&] { return ByteSize::parse(text); });
  if (size) require(ByteSize::parse(size->to_string()) == *size, "a size's text gives it back");
  return time || size;
}

Seeds time_seeds() {
  return {"10ep", "3e4tok", "0.125dur", "1_000 ba", "2d1h20m30s",     "9007199254740992sp",
          "-1",   "180MB",  "1.5GiB",   "8191 TiB", "123456789012345"};
}

}  // namespace

const Target time_target{check_time, time_seeds};

}  // namespace composer::fuzz
