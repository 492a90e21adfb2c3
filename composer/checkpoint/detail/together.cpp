#include <composer/checkpoint/detail/together.h>

#include <exception>
#include <string_view>

#include <composer/base/error.h>

namespace composer::detail {
namespace {

constexpr char success = '+';
constexpr char failure = '-';

struct Outcome {
  /// A mark, and then the result or the cause of the failure.
  std::string message;
  std::exception_ptr error;
};

Outcome attempt(const std::function<std::string()>& action) {
  try {
    return {success + action()};
  } catch (const RankError&) {
    // There is nobody left to tell.
    throw;
  } catch (const std::exception& error) {
    const std::string_view cause = error.what();
    return {failure + std::string(cause.substr(0, cause.find('\n'))), std::current_exception()};
  }
}

std::string result_in(const std::string& message, size_t rank) {
  if (message.starts_with(success)) return message.substr(1);
  throw RankError("rank {} failed: {}", rank, message.substr(1));
}

std::function<std::string()> without_result(const std::function<void()>& action) {
  return [&action] {
    action();
    return std::string();
  };
}

}  // namespace

std::vector<std::string> gather_results(ProcessGroup& group,
                                        const std::function<std::string()>& action) {
  const Outcome own = attempt(action);
  std::vector<std::string> results = group.gather_text(own.message);
  if (own.error) std::rethrow_exception(own.error);
  for (size_t rank = 0; rank < results.size(); ++rank) {
    results[rank] = result_in(results[rank], rank);
  }
  return results;
}

void on_every_rank(ProcessGroup& group, const std::function<void()>& action) {
  gather_results(group, without_result(action));
}

std::string from_first_rank(ProcessGroup& group, const std::function<std::string()>& action) {
  const Outcome own = group.rank() == 0 ? attempt(action) : Outcome();
  const std::string message = group.broadcast_text(own.message);
  if (own.error) std::rethrow_exception(own.error);
  return result_in(message, 0);
}

void on_first_rank(ProcessGroup& group, const std::function<void()>& action) {
  from_first_rank(group, without_result(action));
}

}  // namespace composer::detail
