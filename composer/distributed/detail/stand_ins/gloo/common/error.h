// A stand-in: see ../algorithm.h.
#pragma once
