#include <algorithm>
#include <array>

#include <ATen/ATen.h>

#include <composer/base/detail/stopwatch.h>
#include <composer/kernels/detail/device_instant.h>
#include <composer/run/detail/tuning/calibrate.h>

namespace composer::detail {
namespace {

/// About one bucket of gradients.
constexpr int64_t large_elements = 1 << 20;

template <class Collective>
double median_seconds(ProcessGroup& group, c10::Device device, const Collective& collective) {
  std::array<double, 7> seconds{};
  group.barrier();
  for (double& taken : seconds) {
    const Stopwatch watch;
    collective().wait();
    DeviceInstant(device).wait();
    taken = watch.seconds();
  }
  std::ranges::sort(seconds);
  return seconds[seconds.size() / 2];
}

}  // namespace

Link calibrate_link(ProcessGroup& group, c10::Device device) {
  const at::Tensor small = at::zeros({group.size()}, device);
  const at::Tensor large = at::zeros({group.size(), large_elements / group.size()}, device);
  const double latency =
      median_seconds(group, device, [&] { return group.all_reduce(small, Reduction::sum); });
  const auto per_byte = [&](const auto& collective) {
    return std::max(0.0, median_seconds(group, device, collective) - latency) / large.nbytes();
  };
  // Braces fix the order, which must be the same on all ranks.
  return {group.size(), latency, per_byte([&] { return group.all_reduce(large, Reduction::sum); }),
          per_byte([&] { return group.reduce_scatter(large); }),
          per_byte([&] { return group.all_gather(large); })};
}

}  // namespace composer::detail
