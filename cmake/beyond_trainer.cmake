# What composer::composer adds to composer::trainer, and the command line.

composer_library(download
  FOLDERS stores/download
  PRIVATE composer::config CURL::libcurl nlohmann_json::nlohmann_json)

function(composer_component name folder)
  composer_sources(sources ${folder})
  composer_module(composer_${name} SOURCES ${sources} PRIVATE composer::config ${ARGN})
  set(components ${components} composer_${name} PARENT_SCOPE)
endfunction()

composer_component(http_store stores/http composer::download)
if(Arrow_FOUND)
  composer_component(object_store stores/object Arrow::arrow_shared)
else()
  message(STATUS "Apache Arrow was not found, so this build has no s3:// or gs://")
endif()
if(Parquet_FOUND AND Iconv_FOUND)
  composer_component(table_reader stores/table
    Arrow::arrow_shared Parquet::parquet_shared Iconv::Iconv)
else()
  message(STATUS "Apache Arrow's Parquet or iconv was not found, so this build reads no tables")
endif()

composer_library(tokenizers
  FOLDERS tokenizers
  PUBLIC composer::config
  PRIVATE composer::download nlohmann_json::nlohmann_json OpenSSL::Crypto PCRE2::8BIT
          utf8proc::utf8proc composer::sentencepiece)

composer_library(models TORCH
  FOLDERS models
  PUBLIC composer::engine composer::tokenizers
  PRIVATE composer::download nlohmann_json::nlohmann_json OpenSSL::Crypto)

composer_library(datasets TORCH
  FOLDERS datasets
  PUBLIC composer::engine composer::tokenizers
  PRIVATE ZLIB::ZLIB LibArchive::LibArchive composer::download OpenSSL::Crypto Crc32c::crc32c
          hwy::hwy JPEG::JPEG PNG::PNG nlohmann_json::nlohmann_json utf8proc::utf8proc)

composer_library(run TORCH
  FOLDERS run callbacks/loggers/detail/mlflow
  PUBLIC composer::trainer composer::models composer::datasets
  PRIVATE Crc32c::crc32c CURL::libcurl nlohmann_json::nlohmann_json)
add_library(composer::composer ALIAS composer_run)
set_target_properties(composer_run PROPERTIES EXPORT_NAME composer)
add_dependencies(composer_run ${components})

file(GLOB report_assets CONFIGURE_DEPENDS cli/report/assets/*)
composer_embed(report_assets.h ${report_assets})
composer_sources(report_sources cli/report)
add_library(composer_report STATIC ${report_sources})
composer_link(composer_report PUBLIC composer::config nlohmann_json::nlohmann_json)

file(GLOB completion_scripts CONFIGURE_DEPENDS cli/shells/*)
composer_embed(completion_scripts.h ${completion_scripts})
composer_library(cli TORCH
  FOLDERS cli EXCEPT "/cli/(report/[^/]*|main.cpp)$"
  PUBLIC composer::composer
  PRIVATE $<BUILD_INTERFACE:composer_report> cxxopts::cxxopts nlohmann_json::nlohmann_json)
composer_program(composer TORCH SOURCES cli/main.cpp PRIVATE composer::cli)

# The library looks for them here, as it does when it is installed.
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/share/composer")
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/yamls" "${PROJECT_BINARY_DIR}/share/composer/yamls" SYMBOLIC)
