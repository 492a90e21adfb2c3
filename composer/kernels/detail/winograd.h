// The transforms of Winograd's F(4x4, 3x3), which makes 4 x 4 outputs from 6 x 6 inputs with 36
// multiplications in place of 144 (Lavin and Gray, 2016). A transformed window is one row in each
// of 36 layers, with a column for each channel.
#pragma once

#include <cstdint>

#include <composer/kernels/detail/panels.h>
#include <composer/kernels/detail/windows.h>

namespace composer::kernels::detail::winograd {

constexpr int kernel_size = 3;
constexpr int output_size = 4;
constexpr int input_size = output_size + kernel_size - 1;
constexpr int layers = input_size * input_size;

void transform_inputs(Block from, Panels to);

void transform_output_gradients(Block from, Panels to);

void restore_outputs(Panels from, Block to);

/// In place, from the taps in the first 9 layers of a packed stack.
void transform_filters(Panels filters);

/// In place, to the taps in the first 9 layers of a packed stack.
void restore_filter_gradients(Panels gradients);

}  // namespace composer::kernels::detail::winograd
