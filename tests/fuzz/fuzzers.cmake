# composer_fuzzer(name [TORCH] [SOURCES ...] [PRIVATE ...]) makes fuzz_name of targets/name.cpp. It
# takes the product's sources by pattern: all of a library is slow to compile with sanitizers.
function(composer_fuzzer name)
  cmake_parse_arguments(arg "" "" "SOURCES;PRIVATE" ${ARGN})
  list(TRANSFORM arg_SOURCES PREPEND "${PROJECT_SOURCE_DIR}/")
  file(GLOB sources fuzz/fuzzer.cpp fuzz/target.cpp fuzz/targets/${name}.cpp ${arg_SOURCES})
  composer_program(fuzz_${name} ${arg_UNPARSED_ARGUMENTS}
    SOURCES ${sources}
    PRIVATE composer::config ${arg_PRIVATE})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  target_compile_definitions(fuzz_${name} PRIVATE FUZZ_TARGET=${name}_target DOCTEST_CONFIG_DISABLE)
endfunction()

composer_fuzzer(name_pattern)
composer_fuzzer(time)
composer_fuzzer(yaml)
composer_fuzzer(metrics PRIVATE composer_report)
composer_fuzzer(tokenizer PRIVATE composer::tokenizers)
composer_fuzzer(pickle SOURCES datasets/detail/numpy_pickle.cpp)
composer_fuzzer(idx
  SOURCES datasets/detail/idx_files.cpp datasets/detail/images.cpp datasets/detail/input_file.cpp
          datasets/detail/source.cpp datasets/detail/download.cpp
  PRIVATE doctest::doctest composer::download OpenSSL::Crypto ZLIB::ZLIB)
composer_fuzzer(image
  SOURCES datasets/detail/*_decoder.cpp datasets/detail/crops.cpp datasets/detail/image_reader.cpp
          datasets/detail/resample.cpp datasets/detail/taps.cpp
  PRIVATE hwy::hwy JPEG::JPEG PNG::PNG)
composer_fuzzer(example_schema
  SOURCES datasets/detail/recsys/example_schema.cpp
  PRIVATE nlohmann_json::nlohmann_json)
set(records datasets/detail/recsys)
foreach(name criteo tf_example tfrecord)
  composer_fuzzer(${name}
    SOURCES ${records}/byte_stream.cpp ${records}/record_blocks.cpp ${records}/criteo_lines.cpp
            ${records}/tfrecord_frames.cpp ${records}/example_parser.cpp
            ${records}/example_schema.cpp
    PRIVATE Crc32c::crc32c nlohmann_json::nlohmann_json ZLIB::ZLIB)
endforeach()
composer_fuzzer(manifest TORCH
  SOURCES composer/checkpoint/detail/*manifest*.cpp
  PRIVATE Crc32c::crc32c nlohmann_json::nlohmann_json)
composer_fuzzer(npy TORCH SOURCES datasets/detail/npy.cpp)
composer_fuzzer(safetensors TORCH
  SOURCES composer/checkpoint/*safetensors.cpp
  PRIVATE nlohmann_json::nlohmann_json)
composer_fuzzer(torch_save TORCH
  SOURCES composer/checkpoint/detail/torch_*.cpp composer/checkpoint/detail/pickled_*.cpp
  PRIVATE ZLIB::ZLIB)
composer_fuzzer(torchsnapshot TORCH
  SOURCES composer/checkpoint/detail/torchsnapshot_*.cpp
  PRIVATE nlohmann_json::nlohmann_json)
