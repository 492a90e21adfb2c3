// An older Highway's header, and as empty sets the instruction sets that it does not know.
#pragma once

// Otherwise its baseline for GCC 12 has vectors of one lane, and some kernels need four.
#define HWY_BROKEN_EMU128 0

#include_next <hwy/detect_targets.h>

#ifndef HWY_AVX3_ZEN4
#define HWY_AVX3_ZEN4 0
#endif
#ifndef HWY_AVX3_SPR
#define HWY_AVX3_SPR 0
#endif
#ifndef HWY_AVX10_2
#define HWY_AVX10_2 0
#endif
#ifndef HWY_NEON_BF16
#define HWY_NEON_BF16 0
#endif
