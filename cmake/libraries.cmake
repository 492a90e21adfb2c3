# Finds the small libraries, and names all that are missing by their packages in Debian and Ubuntu.

set(missing_packages)

# composer_find(TARGET DEBIAN_PACKAGE [PACKAGE find_package's arguments] [HEADER h [LIBRARY l]])
# takes TARGET from its CMake package, or else makes it of the header and the library.
macro(composer_find target debian_package)
  cmake_parse_arguments(arg "" "HEADER;LIBRARY" "PACKAGE" ${ARGN})
  if(arg_PACKAGE AND NOT TARGET ${target})
    find_package(${arg_PACKAGE} QUIET)
  endif()
  if(arg_HEADER AND NOT TARGET ${target})
    composer_import(${target} ${arg_HEADER} "${arg_LIBRARY}")
  endif()
  if(NOT TARGET ${target})
    list(APPEND missing_packages ${debian_package})
  endif()
endmacro()

function(composer_import target header library)
  # A variable that is set would stop the search.
  unset(folder)
  unset(file)
  find_path(folder ${header} NO_CACHE)
  if(library)
    find_library(file ${library} NO_CACHE)
  endif()
  if(folder AND (file OR NOT library))
    add_library(${target} INTERFACE IMPORTED)
    target_include_directories(${target} INTERFACE "${folder}")
    target_link_libraries(${target} INTERFACE ${file})
  endif()
endfunction()

composer_find(yaml-cpp::yaml-cpp libyaml-cpp-dev
  PACKAGE yaml-cpp HEADER yaml-cpp/parser.h LIBRARY yaml-cpp)
composer_find(nlohmann_json::nlohmann_json nlohmann-json3-dev PACKAGE nlohmann_json)
composer_find(hwy::hwy libhwy-dev PACKAGE hwy)
composer_find(PNG::PNG libpng-dev PACKAGE PNG)
composer_find(ZLIB::ZLIB zlib1g-dev PACKAGE ZLIB)
composer_find(composer::xxhash libxxhash-dev HEADER xxhash.h)
if(NOT COMPOSER_ONLY_TRAINER)
  composer_find(cxxopts::cxxopts libcxxopts-dev PACKAGE cxxopts)
  composer_find(JPEG::JPEG libjpeg-dev PACKAGE JPEG)
  composer_find(LibArchive::LibArchive libarchive-dev PACKAGE LibArchive)
  # CMake's package would add the system's folder to a libcurl from elsewhere, and then warn of it.
  composer_find(CURL::libcurl libcurl4-openssl-dev HEADER curl/curl.h LIBRARY curl)
  composer_find(OpenSSL::Crypto libssl-dev PACKAGE OpenSSL)
  composer_find(PCRE2::8BIT libpcre2-dev
    PACKAGE PCRE2 CONFIG COMPONENTS 8BIT HEADER pcre2.h LIBRARY pcre2-8)
  composer_find(utf8proc::utf8proc libutf8proc-dev
    PACKAGE utf8proc HEADER utf8proc.h LIBRARY utf8proc)
  composer_find(composer::sentencepiece libsentencepiece-dev
    HEADER sentencepiece_processor.h LIBRARY sentencepiece)
  if(COMPOSER_BUILD_TESTS)
    composer_find(doctest::doctest doctest-dev PACKAGE doctest)
  endif()
endif()

find_package(Crc32c QUIET)
if(NOT Crc32c_FOUND)
  composer_find(Crc32c::crc32c libisal-dev HEADER isa-l/crc.h LIBRARY isal)
endif()

if(missing_packages)
  list(JOIN missing_packages " " names)
  message(FATAL_ERROR "Some libraries are missing. On Debian or Ubuntu, run:\n"
                      "  sudo apt install ${names}\n"
                      "Elsewhere, install their like, or see docs/building.md.")
endif()

set(stand_ins "${CMAKE_CURRENT_LIST_DIR}/stand_ins")
if(NOT Crc32c_FOUND)
  target_include_directories(Crc32c::crc32c INTERFACE "${stand_ins}/crc32c")
endif()
if(hwy_VERSION VERSION_LESS 1.4)
  target_include_directories(hwy::hwy BEFORE INTERFACE "${stand_ins}/highway")
endif()

if(COMPOSER_ONLY_TRAINER)
  return()
endif()

# Those distributions lack Arrow, so it is optional, but for the pinned environment.
if(COMPOSER_ENVIRONMENT)
  set(arrow_is REQUIRED)
endif()
find_package(Arrow QUIET ${arrow_is})
find_package(Parquet QUIET ${arrow_is})
find_package(Iconv QUIET ${arrow_is})
