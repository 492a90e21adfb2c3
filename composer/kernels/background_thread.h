#pragma once

#include <ATen/Parallel.h>
#include <omp.h>

namespace composer {

/// Keeps the calling thread's tensor operations to itself. A team of OpenMP threads for each thread
/// that works beside training would crowd out the step.
inline void run_in_background() {
  at::internal::lazy_init_num_threads();
  omp_set_num_threads(1);
}

}  // namespace composer
