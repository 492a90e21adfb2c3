// Checks of values that lie on a GPU, where reading them would make the host wait. The GPU keeps
// the least and the greatest value that each check has been given, and the host judges those later.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <ATen/core/Tensor.h>
#include <c10/core/Event.h>

#include <composer/base/export.h>

namespace composer::detail {

struct RangeCheck {
  /// Checks that agree in these two are the same.
  std::string_view name;
  int64_t bound = 0;
  /// Throws if one of these values on the CPU is out of range, as 0 never is. It may be kept.
  std::function<void(const at::Tensor& values)> judge;
};

class COMPOSER_API DeviceErrors {
 public:
  /// While it lives, this thread's checks go to `errors`.
  class Scope {
   public:
    COMPOSER_API explicit Scope(DeviceErrors& errors);
    COMPOSER_API ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    DeviceErrors* outer_;
  };

  /// Three launches, which a graph can capture once the check has been noted outside it.
  void note(const at::Tensor& values, RangeCheck check);

  /// Waits for the GPU, and throws what a check throws. It does so again until `clear`.
  void raise() const;
  /// The same without waiting, in two parts. `poll` judges what has arrived of `fetch`.
  void fetch();
  void poll();
  void clear();

 private:
  struct Watch {
    std::function<void(const at::Tensor&)> judge;
    /// [2]. Graphs hold its address.
    at::Tensor extremes;
    /// Pinned.
    at::Tensor fetched;
  };

  std::map<std::pair<std::string, int64_t>, Watch> watches_;
  std::optional<c10::Event> arrival_;
};

/// Leaves the check to this thread's DeviceErrors. If it has none, waits and judges at once.
COMPOSER_API void check_on_device(const at::Tensor& values, RangeCheck check);
/// `raise` for this thread's DeviceErrors, if it has any.
COMPOSER_API void raise_device_errors();

/// Checks ids that should lie in [0, count), and returns ids that do. An index out of range would
/// trip an assertion on a GPU, after which the process could not use it.
template <class Judge>
at::Tensor checked_ids(const at::Tensor& ids, int64_t count, std::string_view name,
                       const Judge& judge) {
  if (ids.is_cpu()) {
    judge(ids);
    return ids;
  }
  check_on_device(ids, {name, count, judge});
  return ids.clamp(0, count - 1);
}

}  // namespace composer::detail
