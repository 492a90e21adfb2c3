#include <composer/core/process_group.h>

#include <algorithm>

#include <ATen/ATen.h>

namespace composer {
namespace {

at::Tensor bytes_of(std::string& text) {
  return at::from_blob(text.data(), {std::ssize(text)}, at::kByte);
}

}  // namespace

int64_t ProcessGroup::max(int64_t value) {
  if (size() == 1) return value;
  const at::Tensor tensor = at::full({1}, value, at::kLong);
  all_reduce(tensor, Reduction::max).wait();
  return tensor.item<int64_t>();
}

std::string ProcessGroup::broadcast_text(std::string_view text) {
  std::string shared(text);
  shared.resize(max(rank() == 0 ? std::ssize(text) : 0));
  if (!shared.empty()) broadcast(bytes_of(shared), 0).wait();
  return shared;
}

std::vector<std::string> ProcessGroup::gather_text(std::string_view text) {
  if (size() == 1) return {std::string(text)};
  const at::Tensor lengths = at::full({size()}, std::ssize(text), at::kLong);
  all_gather(lengths).wait();
  const auto longest = lengths.max().item<int64_t>();

  std::string rows(size() * longest, '\0');
  std::ranges::copy(text, rows.begin() + (rank() * longest));
  if (longest > 0) all_gather(bytes_of(rows).view({size(), longest})).wait();

  std::vector<std::string> texts(size());
  for (int other = 0; other < size(); ++other) {
    texts[other] = rows.substr(other * longest, lengths[other].item<int64_t>());
  }
  return texts;
}

}  // namespace composer
