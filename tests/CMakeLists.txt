add_library(test_main OBJECT support/main.cpp)
target_link_libraries(test_main PUBLIC doctest::doctest composer_headers)
target_compile_definitions(test_main PUBLIC
  DOCTEST_CONFIG_SUPER_FAST_ASSERTS DOCTEST_CONFIG_USE_STD_HEADERS)
if(doctest_VERSION VERSION_LESS 2.5)
  target_include_directories(test_main SYSTEM BEFORE PUBLIC "${stand_ins}/doctest")
endif()

function(composer_test_entry name program stem)
  add_test(NAME ${name} COMMAND ${program} "--source-file=*/${stem}.cpp"
           WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
  # A filter that matches nothing would pass.
  set_tests_properties(${name} PROPERTIES
    FAIL_REGULAR_EXPRESSION "test cases: +0 " SKIP_RETURN_CODE 77 ${ARGN})
endfunction()

# One program per folder of tests, and one CTest entry per file. Those in device/ run on each kind of device.
function(composer_tests folder)
  composer_sources(sources ${folder})
  composer_program(test_${folder} SOURCES ${sources} ${ARGN})
  target_link_libraries(test_${folder} PRIVATE test_main)
  set_target_properties(test_${folder} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  list(FILTER sources INCLUDE REGEX "_test\\.cpp$")
  foreach(source ${sources})
    cmake_path(GET source STEM stem)
    # Those in device/gpu/ make no sense on a CPU.
    if(NOT source MATCHES "/tests/device/gpu/")
      composer_test_entry(${folder}/${stem} test_${folder} ${stem})
    endif()
    if(folder STREQUAL "device")
      composer_test_entry(simulated/${stem} test_${folder} ${stem} ENVIRONMENT TEST_DEVICE=simulated)
      composer_test_entry(gpu/${stem} test_${folder} ${stem}
                          ENVIRONMENT TEST_DEVICE=gpu RESOURCE_LOCK gpu)
    endif()
  endforeach()
endfunction()

foreach(folder base hparams)
  composer_tests(${folder} PRIVATE composer::config nlohmann_json::nlohmann_json)
endforeach()
composer_tests(report PRIVATE composer_report)
composer_tests(tokenizers PRIVATE composer::tokenizers nlohmann_json::nlohmann_json)
composer_program(tokenize_lines
  SOURCES interop/tokenize_lines.cpp PRIVATE composer::tokenizers nlohmann_json::nlohmann_json)
composer_module(composer_other_version SOURCES components/other_version.cpp)
composer_tests(stores PRIVATE composer::config OpenSSL::SSL)
add_dependencies(test_stores composer_other_version ${components})
foreach(folder kernels sparse core distributed nn optim metrics data embedding checkpoint trainer tuner)
  composer_tests(${folder} TORCH
    PRIVATE composer::engine Crc32c::crc32c hwy::hwy nlohmann_json::nlohmann_json)
endforeach()
composer_tests(datasets TORCH
  PRIVATE composer::datasets ZLIB::ZLIB LibArchive::LibArchive nlohmann_json::nlohmann_json)
foreach(folder algorithms callbacks models run parallel parity tasks recommenders device cli docs)
  composer_tests(${folder} TORCH PRIVATE composer::composer nlohmann_json::nlohmann_json)
endforeach()

composer_tests(compatibility TORCH PRIVATE composer::cli nlohmann_json::nlohmann_json)
add_dependencies(test_compatibility composer)
target_link_libraries(test_callbacks PRIVATE PNG::PNG)
target_link_libraries(test_models PRIVATE ZLIB::ZLIB)
target_link_libraries(test_recommenders PRIVATE Crc32c::crc32c ZLIB::ZLIB)
add_dependencies(test_datasets ${components})
add_dependencies(test_cli composer)
target_sources(test_cli PRIVATE "${PROJECT_SOURCE_DIR}/cli/bench_report.cpp")
target_link_libraries(test_cli PRIVATE OpenSSL::SSL)
add_dependencies(test_run composer)
add_dependencies(test_tasks composer)
add_dependencies(test_recommenders composer)

composer_tests(fuzz TORCH PRIVATE composer::datasets composer_report Crc32c::crc32c)
# Never called there, but so the fuzzers' entry points are compiled and linted with everything else.
target_compile_definitions(test_fuzz PRIVATE FUZZ_TARGET=time_target)
if(COMPOSER_SANITIZE MATCHES fuzzer)
  include(fuzz/fuzzers.cmake)
endif()

# scripts/package-check builds it outside the tree. Here it is only compiled and linted.
composer_program(quickstart TORCH SOURCES package/quickstart.cpp PRIVATE composer::composer)

set(plugin "${PROJECT_SOURCE_DIR}/examples/plugin")
composer_module(mine TORCH SOURCES "${plugin}/plugins.cpp" PRIVATE composer::composer)
composer_program(my_composer TORCH
  SOURCES "${plugin}/main.cpp" "${plugin}/plugins.cpp" PRIVATE composer::cli)
add_dependencies(test_cli mine my_composer)

file(GLOB examples CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/examples/*.cpp")
foreach(source ${examples})
  cmake_path(GET source STEM name)
  composer_program(${name} TORCH SOURCES ${source} PRIVATE composer::composer)
  add_test(NAME examples/${name} COMMAND ${name})
endforeach()

foreach(name decode embedded_run save_pause table_steps trainer_overhead)
  composer_program(${name} TORCH
    SOURCES "${PROJECT_SOURCE_DIR}/benchmarks/${name}.cpp" PRIVATE composer::composer)
endforeach()
composer_program(encode
  SOURCES "${PROJECT_SOURCE_DIR}/benchmarks/encode.cpp" PRIVATE composer::tokenizers)
