#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <composer/distributed/detail/mail.h>
#include <composer/embedding/detail/bag_routes.h>

namespace composer::detail {

/// A route as it travels to one part: a label, then these arrays, all within a Mail.
struct Parcel {
  size_t table = 0;
  /// Whom it came from.
  int rank = 0;
  std::span<int64_t> offsets;
  std::span<int64_t> ids;
  std::span<float> weights;
  /// A row for each bag, or nothing.
  std::span<float> gradient;

  int64_t bags() const { return std::ssize(offsets) - 1; }
};

struct Shipment {
  const Route* route;
  const PlacedPart* to;
  /// Of the route's gradient. A lookup has none.
  Share gradient_columns;
};

/// Writes a parcel for each shipment.
void pack(std::span<const Shipment> shipments, Mail& mail, int ranks);
/// By rank, and for each in the order of its shipments.
std::vector<Parcel> unpack(const Mail& mail, int ranks);

}  // namespace composer::detail
