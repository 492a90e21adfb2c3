cmake_minimum_required(VERSION 3.25)
file(STRINGS composer/base/version.h version_line REGEX "define COMPOSER_VERSION")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(composer VERSION ${version} LANGUAGES C CXX
  DESCRIPTION "A neural-network training library on LibTorch")

option(COMPOSER_BUILD_TESTS "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(COMPOSER_INSTALL "Add the rules for cmake --install" ${PROJECT_IS_TOP_LEVEL})
option(COMPOSER_ONLY_TRAINER "Build only composer::trainer, which needs fewer libraries" OFF)
option(COMPOSER_ONLY_CUDA "Build only the component for GPUs, which needs no small library" OFF)
option(COMPOSER_UNITY_BUILD "Compile the sources of each folder together" ON)
set(COMPOSER_SANITIZE "" CACHE STRING "The value of -fsanitize=, if any")

include(cmake/torch.cmake)
if(NOT COMPOSER_ONLY_CUDA)
  include(cmake/libraries.cmake)
endif()
include(cmake/targets.cmake)
include(cmake/embed.cmake)

# Components, which nothing links: a run loads one when it meets a GPU, a URL or a table.
set(components)
if(TARGET torch_cuda)
  add_subdirectory(cuda)
  list(APPEND components composer_cuda)
elseif(COMPOSER_WHEEL)
  message(STATUS "This PyTorch is for CPUs only, so this build uses no GPU")
endif()
if(COMPOSER_ONLY_CUDA)
  return()
endif()

composer_library(config
  FOLDERS composer/base composer/hparams
  PRIVATE yaml-cpp::yaml-cpp nlohmann_json::nlohmann_json composer::xxhash ${CMAKE_DL_LIBS})

composer_library(engine TORCH
  FOLDERS composer/kernels composer/sparse composer/core composer/distributed composer/nn
          composer/optim composer/metrics composer/sequence composer/data composer/embedding
          composer/checkpoint composer/trainer composer/tuner
  PUBLIC composer::config
  PRIVATE Crc32c::crc32c hwy::hwy nlohmann_json::nlohmann_json ZLIB::ZLIB)
set_source_files_properties(composer/distributed/detail/gloo.cpp PROPERTIES
  INCLUDE_DIRECTORIES "${PROJECT_SOURCE_DIR}/composer/distributed/detail/stand_ins")

# MLflow's logger needs curl, so it is part of composer::composer.
composer_library(trainer TORCH
  FOLDERS algorithms callbacks EXCEPT "/detail/mlflow/[^/]*$"
  PUBLIC composer::engine
  PRIVATE Crc32c::crc32c nlohmann_json::nlohmann_json PNG::PNG)
if(TARGET composer_cuda)
  add_dependencies(composer_trainer composer_cuda)
endif()

if(NOT COMPOSER_ONLY_TRAINER)
  include(cmake/beyond_trainer.cmake)
endif()
if(COMPOSER_INSTALL)
  include(cmake/install.cmake)
endif()
if(COMPOSER_BUILD_TESTS AND NOT COMPOSER_ONLY_TRAINER)
  enable_testing()
  add_subdirectory(tests)
endif()
