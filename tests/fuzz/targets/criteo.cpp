#include <algorithm>
#include <cmath>

#include <composer/datasets/detail/recsys/criteo_lines.h>

#include <tests/fuzz/record_blocks.h>
#include <tests/fuzz/target.h>

namespace composer::fuzz {
namespace {

bool check_line(std::string_view line) {
  detail::ExampleColumns example;
  detail::add_criteo_line(line, detail::has_criteo_label(line), example);
  require(std::ssize(example.dense) == detail::criteo_counts, "there are 13 counts");
  require(std::ranges::all_of(example.dense, [](float x) { return std::isfinite(x) && x >= 0; }),
          "each logarithm is finite and not negative");
  require(std::ssize(example.sparse) == detail::criteo_categories, "there are 26 categories");
  for (const detail::Bags& bags : example.sparse) {
    require(bags.ids.size() == 1 && bags.ids[0] >= 0, "each category has one id");
  }
  return true;
}

bool check_criteo(std::string_view bytes) {
  bool refused = false;
  const int64_t lines = read_in_blocks(bytes, detail::criteo_format, [&](std::string_view line) {
    refused |= !unless_refused<DataError>([&] { return check_line(line); });
  });
  return lines > 0 && !refused;
}

Seeds criteo_seeds() {
  std::string features = "5\t\t-2\t1382\t4.0\t15\t2\t181\t1\t2\t\t2\t0";
  for (int i = 0; i < 13; ++i) features += "\t68fd1e64\t";
  return {"1\t" + features + "\n0\t" + features + "\n", features + "\r\n\r\n" + features};
}

}  // namespace

const Target criteo_target{check_criteo, criteo_seeds};

}  // namespace composer::fuzz
