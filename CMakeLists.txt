cmake_minimum_required(VERSION 3.25)
file(STRINGS composer/base/version.h version_line REGEX "version = ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(composer VERSION ${version} LANGUAGES C CXX)

option(COMPOSER_BUILD_TESTS "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(COMPOSER_ONLY_CUDA "Build only the component for GPUs, which needs no small library" OFF)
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

composer_library(download
  FOLDERS stores/download
  PRIVATE composer::config CURL::libcurl nlohmann_json::nlohmann_json)

composer_library(tokenizers
  FOLDERS tokenizers
  PUBLIC composer::config
  PRIVATE composer::download nlohmann_json::nlohmann_json OpenSSL::Crypto PCRE2::8BIT
          utf8proc::utf8proc composer::sentencepiece)

composer_library(http_store
  FOLDERS stores/http
  PRIVATE composer::config composer::download)
list(APPEND components composer_http_store)
if(Arrow_FOUND)
  composer_library(object_store
    FOLDERS stores/object
    PRIVATE composer::config Arrow::arrow_shared)
  list(APPEND components composer_object_store)
else()
  message(STATUS "Apache Arrow was not found, so this build has no s3:// or gs://")
endif()
if(Parquet_FOUND AND Iconv_FOUND)
  composer_library(table_reader
    FOLDERS stores/table
    PRIVATE composer::config Arrow::arrow_shared Parquet::parquet_shared Iconv::Iconv)
  list(APPEND components composer_table_reader)
else()
  message(STATUS "Apache Arrow's Parquet or iconv was not found, so this build reads no tables")
endif()

composer_library(engine TORCH
  FOLDERS composer/kernels composer/sparse composer/core composer/distributed composer/nn
          composer/optim composer/metrics composer/sequence composer/data composer/embedding
          composer/checkpoint composer/trainer composer/tuner
  PUBLIC composer::config
  PRIVATE Crc32c::crc32c hwy::hwy nlohmann_json::nlohmann_json ZLIB::ZLIB)
set_source_files_properties(composer/distributed/detail/gloo.cpp PROPERTIES
  INCLUDE_DIRECTORIES "${PROJECT_SOURCE_DIR}/composer/distributed/detail/stand_ins")

composer_library(plugins TORCH
  FOLDERS algorithms callbacks models
  PUBLIC composer::engine composer::tokenizers
  PRIVATE Crc32c::crc32c CURL::libcurl nlohmann_json::nlohmann_json PNG::PNG
          composer::download OpenSSL::Crypto)

composer_library(datasets TORCH
  FOLDERS datasets
  PUBLIC composer::engine composer::tokenizers
  PRIVATE ZLIB::ZLIB LibArchive::LibArchive composer::download OpenSSL::Crypto Crc32c::crc32c
          hwy::hwy JPEG::JPEG PNG::PNG nlohmann_json::nlohmann_json utf8proc::utf8proc)

composer_library(run TORCH
  FOLDERS run
  PUBLIC composer::plugins composer::datasets
  PRIVATE Crc32c::crc32c nlohmann_json::nlohmann_json)
add_library(composer::composer ALIAS composer_run)
add_dependencies(composer_run ${components})

file(GLOB report_assets CONFIGURE_DEPENDS cli/report/assets/*)
composer_embed(report_assets.h ${report_assets})
composer_sources(report_sources cli/report)
add_library(composer_report STATIC ${report_sources})
composer_link(composer_report PUBLIC composer::config nlohmann_json::nlohmann_json)

composer_sources(cli_sources cli)
list(REMOVE_ITEM cli_sources ${report_sources})
composer_program(composer TORCH
  SOURCES ${cli_sources}
  PRIVATE composer::composer composer_report cxxopts::cxxopts nlohmann_json::nlohmann_json)

if(COMPOSER_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
