#include <composer/trainer/detail/saved_state.h>

#include <array>
#include <utility>

#include <ATen/ATen.h>

namespace composer::detail {
namespace {

template <class Time, class Visit>
void for_each_counter(Time& time, const Visit& visit) {
  visit("time/iteration", time.iteration);
  visit("time/epoch", time.epoch);
  visit("time/batch", time.batch);
  visit("time/sample", time.sample);
  visit("time/token", time.token);
  visit("time/batch_in_epoch", time.batch_in_epoch);
  visit("time/sample_in_epoch", time.sample_in_epoch);
  visit("time/token_in_epoch", time.token_in_epoch);
  visit("time/total_seconds", time.total_seconds);
  visit("time/epoch_seconds", time.epoch_seconds);
  visit("time/batch_seconds", time.batch_seconds);
}

}  // namespace

NamedTensors save_parts(const StatefulParts& parts, const Timestamp& time) {
  NamedTensors saved;
  for_each_counter(time, [&]<class T>(const char* name, T value) {
    saved[name] = at::scalar_tensor(value, c10::CppTypeToScalarType<T>::value);
  });
  for (const auto& [prefix, part] : parts) {
    for (auto& [name, tensor] : part->save_state()) saved[prefix + name] = std::move(tensor);
  }
  return saved;
}

Timestamp restore_parts(const StatefulParts& parts, const NamedTensors& saved) {
  Timestamp time;
  for_each_counter(time, [&]<class T>(const char* name, T& value) {
    value = saved_tensor(saved, name).item<T>();
  });
  for (const auto& [prefix, part] : parts) {
    NamedTensors own;
    for (auto item = saved.lower_bound(prefix);
         item != saved.end() && item->first.starts_with(prefix); ++item) {
      own[item->first.substr(prefix.size())] = item->second;
    }
    part->restore_state(own);
  }
  return time;
}

}  // namespace composer::detail
