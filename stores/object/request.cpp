#include <composer/stores/object/request.h>

#include <array>

#include <composer/base/error.h>

namespace composer::detail {
namespace {

struct Advice {
  /// A word in Arrow's message.
  std::string_view symptom;
  std::string_view fix;
};

constexpr std::string_view check_aws_keys =
    "check the credentials (AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE) and what "
    "they may do";
constexpr std::string_view check_google_keys =
    "check the credentials (GOOGLE_APPLICATION_CREDENTIALS) and what they may do";

constexpr auto advice = std::to_array<Advice>({
    {"ACCESS_DENIED", check_aws_keys},
    {"INVALID_ACCESS_KEY_ID", check_aws_keys},
    {"SIGNATURE_DOES_NOT_MATCH", check_aws_keys},
    {"PERMISSION_DENIED", check_google_keys},
    {"UNAUTHENTICATED", check_google_keys},
    {"NO_SUCH_BUCKET", "create the bucket, or check its name"},
    {"NETWORK_CONNECTION", "check the network and the endpoint"},
    {"UNAVAILABLE", "check the network and the endpoint"},
});

}  // namespace

void Request::fail(std::string_view cause) const {
  throw DataError("cannot {} {}: {}", action, location, cause);
}

void Request::check(const arrow::Status& status) const {
  if (status.ok()) return;
  std::string_view cause = status.message();
  if (cause.ends_with('.')) cause.remove_suffix(1);
  for (const auto& [symptom, fix] : advice) {
    if (cause.find(symptom) != std::string_view::npos) fail(fmt::format("{}; {}", cause, fix));
  }
  fail(cause);
}

}  // namespace composer::detail
