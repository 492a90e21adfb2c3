#include <composer/embedding/detail/parcel.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include <ATen/Parallel.h>

#include <composer/base/detail/divide_up.h>

namespace composer::detail {
namespace {

/// The table, and the length of each array.
struct Label {
  size_t table;
  size_t offsets;
  size_t ids;
  size_t weights;
  size_t gradient;

  /// Of the whole parcel, so padded that the next one's integers are aligned.
  int64_t bytes() const {
    const int64_t words = offsets + ids + divide_up(weights + gradient, 2);
    return sizeof(Label) + (words * sizeof(int64_t));
  }
};

Label label_of(const Shipment& shipment) {
  const Route& route = *shipment.route;
  return {route.table, route.offsets.size(), route.ids.size(), route.weights.size(),
          route.samples.size() * shipment.gradient_columns.size()};
}

template <class T>
std::span<T> take(std::byte*& next, size_t count) {
  return {reinterpret_cast<T*>(std::exchange(next, next + (count * sizeof(T)))), count};
}

Parcel parcel_at(std::byte* start, const Label& label, int rank) {
  std::byte* next = start + sizeof(Label);
  return {label.table,
          rank,
          take<int64_t>(next, label.offsets),
          take<int64_t>(next, label.ids),
          take<float>(next, label.weights),
          take<float>(next, label.gradient)};
}

void write(const Shipment& shipment, std::byte* start) {
  const auto& [route, to, columns] = shipment;
  const Label label = label_of(shipment);
  std::memcpy(start, &label, sizeof label);
  const Parcel parcel = parcel_at(start, label, to->rank);
  std::ranges::copy(route->offsets, parcel.offsets.begin());
  std::ranges::copy(route->ids, parcel.ids.begin());
  std::ranges::copy(route->weights, parcel.weights.begin());
  if (parcel.gradient.empty()) return;
  float* row = parcel.gradient.data();
  for (const int64_t sample : route->samples) {
    row = std::copy_n(route->gradient + (sample * route->gradient_stride) + columns.begin,
                      columns.size(), row);
  }
}

}  // namespace

void pack(std::span<const Shipment> shipments, Mail& mail, int ranks) {
  std::vector<Mail::Item> items(shipments.size());
  std::ranges::transform(shipments, items.begin(), [](const Shipment& shipment) {
    return Mail::Item{shipment.to->rank, label_of(shipment).bytes()};
  });
  const std::vector<std::byte*> places = mail.lay_out(items, ranks);
  at::parallel_for(0, std::ssize(shipments), 1, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) write(shipments[i], places[i]);
  });
}

std::vector<Parcel> unpack(const Mail& mail, int ranks) {
  std::vector<Parcel> parcels;
  for (int rank = 0; rank < ranks; ++rank) {
    for (std::span<std::byte> rest = mail.of_rank(rank); !rest.empty();) {
      Label label{};
      std::memcpy(&label, rest.data(), sizeof label);
      parcels.push_back(parcel_at(rest.data(), label, rank));
      rest = rest.subspan(label.bytes());
    }
  }
  return parcels;
}

}  // namespace composer::detail
