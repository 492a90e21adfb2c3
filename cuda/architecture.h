#pragma once

namespace composer::cuda {

/// The compute capability, such as 80, of the code that the current device would run for our
/// kernels. It is 0 if this build has none for that device. Other errors are left pending.
int kernel_architecture();

}  // namespace composer::cuda
