// LibTorch links Gloo but ships none of its headers. The files in this folder declare what
// ProcessGroupGloo.hpp mentions, for gloo.cpp alone, which calls nothing that they declare.
#pragma once
