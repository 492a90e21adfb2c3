// Where the environment says that rank 0 is.
#pragma once

#include <optional>
#include <string>

#include <composer/distributed/detail/slurm.h>
#include <composer/distributed/detail/variables.h>

namespace composer::detail {

inline std::optional<std::string> master_address_from_environment() {
  const auto address = text_variable("MASTER_ADDR");
  return address ? address : slurm_master_address();
}

inline std::optional<int> master_port_from_environment() {
  const auto port = integer_variable("MASTER_PORT");
  return port ? port : slurm_master_port();
}

}  // namespace composer::detail
