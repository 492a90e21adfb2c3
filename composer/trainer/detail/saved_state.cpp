#include <composer/trainer/detail/saved_state.h>

#include <utility>

#include <ATen/ATen.h>

#include <composer/checkpoint/detail/checkpoint.h>
#include <composer/checkpoint/detail/time_counters.h>

namespace composer::detail {

NamedTensors save_parts(const StatefulParts& parts, const Timestamp& time) {
  NamedTensors saved;
  for_each_counter(time, [&]<class T>(const std::string& name, T value) {
    saved["time/" + name] = at::scalar_tensor(value, c10::CppTypeToScalarType<T>::value);
  });
  for (const auto& [prefix, part] : parts) {
    for (auto& [name, tensor] : part->save_state()) saved[prefix + name] = std::move(tensor);
  }
  return saved;
}

Timestamp saved_time(const NamedTensors& saved) {
  Timestamp time;
  for_each_counter(time, [&]<class T>(const std::string& name, T& value) {
    value = saved_tensor(saved, "time/" + name).item<T>();
  });
  return time;
}

void restore_parts(const StatefulParts& parts, const NamedTensors& saved) {
  for (const auto& [prefix, part] : parts) part->restore_state(tensors_under(prefix, saved));
}

}  // namespace composer::detail
