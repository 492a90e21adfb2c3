#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

namespace composer::report {

/// One of the subjects that the page opens with.
struct Topic {
  std::string title;
  std::vector<std::string> keys;
  /// How a run that has none of them would get them.
  std::string remedy;
  /// Whether its keys have a best value, and so a place in the summary.
  bool scored = false;
};

/// Where each key goes on the page.
struct Layout {
  /// Loss, metrics, learning rate and throughput, with a few keys each.
  std::vector<Topic> topics;
  /// All other keys, by what comes before their first slash.
  std::map<std::string, std::vector<std::string>> groups;
};

Layout lay_out(const std::set<std::string>& keys);

}  // namespace composer::report
