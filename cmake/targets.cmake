# How every library and program of the project is compiled.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")

# Programs take -fPIC too: a precompiled header is only shared between equal flags.
set(options -fPIC -Wall -Wextra -Wpedantic -Wnon-virtual-dtor
  # Hparams are set by designated initialisers that leave most members out.
  -Wno-missing-field-initializers
  "$<IF:$<CXX_COMPILER_ID:GNU>,-Wshadow=local,-Wshadow>")
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${options}>")
# LibTorch is built with it, and without it at::RecordFunction has another layout.
add_compile_definitions($<$<NOT:$<CONFIG:Release,RelWithDebInfo,MinSizeRel>>:NDEBUG>)

if(COMPOSER_SANITIZE)
  add_compile_options(-fsanitize=${COMPOSER_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${COMPOSER_SANITIZE})
endif()
if(COMPOSER_SANITIZE STREQUAL "thread" AND COMPOSER_ENVIRONMENT)
  # Archer tells ThreadSanitizer how OpenMP synchronises. The package ships it switched off.
  configure_file("${COMPOSER_ENVIRONMENT}/lib/libarcher.so.bak" libarcher.so COPYONLY)
endif()

# Every include reads <composer/...>, also for the folders that sit beside composer/.
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/include/composer")
foreach(folder algorithms callbacks datasets models stores tokenizers run cli cuda)
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${folder}"
       "${PROJECT_BINARY_DIR}/include/composer/${folder}" SYMBOLIC)
endforeach()

set(engine_root "${PROJECT_SOURCE_DIR}")
if(NOT PROJECT_IS_TOP_LEVEL)
  # Our other folders, such as models/ and cuda/, would hide an application's own.
  set(engine_root "${PROJECT_BINARY_DIR}/engine")
  file(MAKE_DIRECTORY "${engine_root}")
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/composer" "${engine_root}/composer" SYMBOLIC)
endif()

add_library(composer_headers INTERFACE)
target_include_directories(composer_headers INTERFACE
  "$<BUILD_INTERFACE:${engine_root}>" "$<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>")
target_compile_features(composer_headers INTERFACE cxx_std_20)
target_link_libraries(composer_headers INTERFACE fmt::fmt)

# at::parallel_for is inline, and runs on one thread in code that is compiled without OpenMP.
add_library(composer_torch INTERFACE)
target_link_libraries(composer_torch INTERFACE composer_headers torch OpenMP::OpenMP_CXX)
if(EXISTS "${TORCH_INSTALL_PREFIX}/__init__.py" OR EXISTS "${TORCH_INSTALL_PREFIX}/build-version")
  # PyTorch's own libtorch.so exports pieces of std::filesystem, of which remove_all crashes. The
  # library that a program names first wins.
  target_link_options(composer_torch INTERFACE
    "LINKER:--push-state,--no-as-needed,-lstdc++,--pop-state")
  # Clang 18 changed the symbols of templates such as const_data_ptr, which that library exports.
  set(is_new "$<VERSION_GREATER_EQUAL:$<CXX_COMPILER_VERSION>,18>")
  target_compile_options(composer_torch INTERFACE
    "$<$<AND:$<COMPILE_LANG_AND_ID:CXX,Clang>,${is_new}>:-fclang-abi-compat=17>")
endif()

set(precompiled_headers <torch/nn.h> <torch/autograd.h> <torch/utils.h> <ATen/Parallel.h>
  <fmt/format.h> <fmt/ranges.h> <chrono> <filesystem> <fstream> <ranges> <span> <thread>)
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/precompiled.cpp" CONTENT "")
add_library(composer_precompiled OBJECT "${PROJECT_BINARY_DIR}/precompiled.cpp")
target_link_libraries(composer_precompiled PRIVATE composer_torch)
target_precompile_headers(composer_precompiled PRIVATE ${precompiled_headers})
# ccache hashes this file in place of the header, whose bytes differ from clone to clone.
file(CONFIGURE
  OUTPUT "${PROJECT_BINARY_DIR}/CMakeFiles/composer_precompiled.dir/cmake_pch.hxx.pch.sum"
  CONTENT "${COMPOSER_ENVIRONMENT} ${Torch_VERSION} ${precompiled_headers}\n")

# Sets `result` to the sources in the folders, so that a new plugin needs no edit here.
function(composer_sources result)
  list(TRANSFORM ARGN APPEND "/*.cpp" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# Compiles the sources of each folder as one file. Most of a file's time goes to LibTorch's headers
# and to templates that its neighbours instantiate too, so this is three times as fast.
function(composer_unify target)
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ${COMPOSER_UNITY_BUILD} UNITY_BUILD_MODE GROUP UNITY_BUILD_RELOCATABLE ON)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(ABSOLUTE_PATH source)
    # A macro would reach the files that follow, and Highway's sources include themselves.
    file(STRINGS "${source}" macros REGEX "^#define")
    if(NOT macros)
      cmake_path(GET source PARENT_PATH folder)
      cmake_path(RELATIVE_PATH folder BASE_DIRECTORY "${PROJECT_SOURCE_DIR}")
      string(MAKE_C_IDENTIFIER "${folder}" group)
      set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${group})
    elseif(COMPOSER_SANITIZE AND macros MATCHES HWY_TARGET_INCLUDE)
      # The presets do not optimise, which would make a vector's every operation a call.
      set_source_files_properties("${source}" PROPERTIES
        COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)
    endif()
  endforeach()
endfunction()

function(composer_link target)
  cmake_parse_arguments(arg "TORCH" "EXCEPT" "FOLDERS;SOURCES;PUBLIC;PRIVATE" ${ARGN})
  target_link_libraries(${target} PUBLIC composer_headers ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  composer_unify(${target})
  if(arg_TORCH)
    target_link_libraries(${target} PUBLIC composer_torch)
    target_precompile_headers(${target} REUSE_FROM composer_precompiled)
  endif()
endfunction()

# composer_library(name [TORCH] FOLDERS ... [EXCEPT REGEX] [PUBLIC ...] [PRIVATE ...]) makes
# composer::name, and installs it.
function(composer_library name)
  cmake_parse_arguments(arg "TORCH" "EXCEPT" "FOLDERS;PUBLIC;PRIVATE" ${ARGN})
  composer_sources(sources ${arg_FOLDERS})
  if(arg_EXCEPT)
    list(FILTER sources EXCLUDE REGEX "${arg_EXCEPT}")
  endif()
  add_library(composer_${name} SHARED ${sources})
  add_library(composer::${name} ALIAS composer_${name})
  # A release keeps programs compiling, but may change the layout of classes.
  set_target_properties(composer_${name} PROPERTIES
    DEFINE_SYMBOL "" EXPORT_NAME ${name} SOVERSION ${PROJECT_VERSION})
  composer_link(composer_${name} ${ARGN})
  # The sanitizers' runtime is in the program.
  if(NOT COMPOSER_SANITIZE)
    target_link_options(composer_${name} PRIVATE LINKER:--no-undefined)
  endif()
  set_property(GLOBAL APPEND PROPERTY composer_libraries composer_${name})
endfunction()

# composer_module(name [TORCH] SOURCES ... [PRIVATE ...]) makes libname.so, which nothing links.
function(composer_module name)
  cmake_parse_arguments(arg "TORCH" "" "SOURCES;PRIVATE" ${ARGN})
  add_library(${name} MODULE ${arg_SOURCES})
  set_target_properties(${name} PROPERTIES DEFINE_SYMBOL "")
  composer_link(${name} ${ARGN})
endfunction()

# composer_program(name [TORCH] SOURCES ... [PRIVATE ...])
function(composer_program name)
  cmake_parse_arguments(arg "TORCH" "" "SOURCES;PRIVATE" ${ARGN})
  add_executable(${name} ${arg_SOURCES})
  composer_link(${name} ${ARGN})
endfunction()
