#include <composer/datasets/detail/text/id_rows.h>

#include <algorithm>

#include <ATen/ATen.h>

namespace composer::detail {

int64_t longest_of(const IdRows& rows) {
  int64_t longest = 1;
  for (const Ids& row : rows) longest = std::max(longest, std::ssize(row));
  return longest;
}

at::Tensor padded(const IdRows& rows, int64_t length, int64_t filler) {
  at::Tensor matrix = at::empty({std::ssize(rows), length}, at::kLong);
  auto* place = matrix.data_ptr<int64_t>();
  for (const Ids& row : rows) {
    place = std::fill_n(std::ranges::copy(row, place).out, length - std::ssize(row), filler);
  }
  return matrix;
}

at::Tensor real_places(const IdRows& rows, int64_t length) {
  IdRows ones;
  ones.reserve(rows.size());
  for (const Ids& row : rows) ones.emplace_back(row.size(), 1);
  return padded(ones, length, 0);
}

}  // namespace composer::detail
