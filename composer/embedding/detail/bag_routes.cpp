#include <composer/embedding/detail/bag_routes.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include <ATen/Parallel.h>

#include <composer/base/detail/divide_up.h>

namespace composer::detail {
namespace {

/// A source is cut into runs of bags of about this many ids, so that one table fills all threads.
constexpr int64_t ids_per_run = 1 << 16;

Route empty_route(const BagSource& source, std::span<const PlacedPart> parts) {
  return {.table = source.table,
          .parts = parts,
          .gradient = source.gradient,
          .gradient_stride = source.gradient_stride};
}

/// To the last bag if that is the sample's, and otherwise to a new one.
void add_id(Route& route, int64_t sample, int64_t id) {
  if (route.samples.empty() || route.samples.back() != sample) {
    route.samples.push_back(sample);
    route.offsets.emplace_back();
  }
  route.ids.push_back(id);
  route.offsets.back() = std::ssize(route.ids);
}

Route whole_bags(const BagSource& source, const Share& run) {
  const BagList& bags = source.bags;
  const int64_t first = bags.offsets[run.begin];
  const int64_t last = bags.offsets[run.end];
  Route route = empty_route(source, source.plan->parts);
  route.ids.assign(bags.ids + first, bags.ids + last);
  if (bags.weights != nullptr) route.weights.assign(bags.weights + first, bags.weights + last);
  for (int64_t bag = run.begin; bag < run.end; ++bag) {
    if (bags.offsets[bag] == bags.offsets[bag + 1]) continue;
    route.samples.push_back(bag);
    route.offsets.push_back(bags.offsets[bag + 1] - first);
  }
  return route;
}

std::vector<Route> bags_by_block(const BagSource& source, const Share& run) {
  const BagList& bags = source.bags;
  std::vector<Route> routes;
  routes.reserve(source.plan->parts.size());
  for (const PlacedPart& part : source.plan->parts) {
    routes.push_back(empty_route(source, {&part, 1}));
  }
  const int64_t block_rows = source.plan->parts.front().part.rows.size();
  const bool has_factors = bags.is_mean || bags.weights != nullptr;
  for (int64_t bag = run.begin; bag < run.end; ++bag) {
    for (int64_t i = bags.offsets[bag]; i < bags.offsets[bag + 1]; ++i) {
      Route& route = routes[bags.ids[i] / block_rows];
      add_id(route, bag, bags.ids[i]);
      if (has_factors) route.weights.push_back(bags.factor(bag, i));
    }
  }
  return routes;
}

/// Makes a bag of each row that is used, with the sum of its gradients.
Route gradients_by_row(const BagSource& source, const Share& run) {
  const BagList& bags = source.bags;
  const TablePart& table = source.plan->parts.front().part;
  const int64_t width = table.columns.total;
  Route route = empty_route(source, source.plan->parts);
  std::vector<int64_t> seats(table.rows.total, -1);
  for (int64_t bag = run.begin; bag < run.end; ++bag) {
    const float* const gradient = source.gradient + (bag * source.gradient_stride);
    for (int64_t i = bags.offsets[bag]; i < bags.offsets[bag + 1]; ++i) {
      int64_t& seat = seats[bags.ids[i]];
      if (seat < 0) {
        seat = std::ssize(route.ids);
        add_id(route, seat, bags.ids[i]);
        route.sums.resize((seat + 1) * width);
      }
      float* const sum = &route.sums[seat * width];
      const float factor = bags.factor(bag, i);
      for (int64_t column = 0; column < width; ++column) sum[column] += factor * gradient[column];
    }
  }
  route.gradient = route.sums.data();
  route.gradient_stride = width;
  return route;
}

std::vector<Route> route_run(const BagSource& source, const Share& run) {
  const TablePlan& plan = *source.plan;
  if (plan.sharding == TableSharding::row_wise) return bags_by_block(source, run);
  // Every rank gets these, so it pays to send fewer.
  const bool sums_first = plan.sharding == TableSharding::replicated &&
                          source.gradient != nullptr &&
                          plan.parts.front().part.rows.total < run.size();
  std::vector<Route> routes;
  routes.push_back(sums_first ? gradients_by_row(source, run) : whole_bags(source, run));
  return routes;
}

}  // namespace

std::vector<Route> route_bags(std::span<const BagSource> sources) {
  struct Job {
    const BagSource* source;
    Share run;
    std::vector<Route> routes;
  };
  std::vector<Job> jobs;
  for (const BagSource& source : sources) {
    const int64_t runs = divide_up(source.bags.offsets.back(), ids_per_run);
    for (int64_t i = 0; i < runs; ++i) {
      jobs.push_back({&source, share_of(source.bags.size(), i, runs)});
    }
  }
  at::parallel_for(0, std::ssize(jobs), 1, [&](int64_t begin, int64_t end) {
    for (Job& job : std::span(jobs).subspan(begin, end - begin)) {
      job.routes = route_run(*job.source, job.run);
    }
  });
  std::vector<Route> routes;
  for (Job& job : jobs) std::ranges::move(job.routes, std::back_inserter(routes));
  std::erase_if(routes, [](const Route& route) { return route.ids.empty(); });
  return routes;
}

}  // namespace composer::detail
