# The cuda preset's toolchain file: the system's compiler, and the LibTorch in PyTorch's own wheel.
if(NOT COMPOSER_WHEEL)
  set(python python3)
  if(DEFINED ENV{PYTHON})
    set(python "$ENV{PYTHON}")
  endif()
  # Importing it would take seconds.
  execute_process(
    COMMAND "${python}" -c
            "from importlib.util import find_spec; print(*find_spec('torch').submodule_search_locations)"
    OUTPUT_VARIABLE wheel OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE failed ERROR_QUIET)
  if(failed)
    message(FATAL_ERROR "${python} has no PyTorch. Run `pip install 'torch>=2.11'` in a virtual "
                        "environment, and activate that or set PYTHON to its interpreter. Without "
                        "the CUDA Toolkit, take PyTorch's wheel for CPUs only.")
  endif()
  set(COMPOSER_WHEEL "${wheel}" CACHE PATH "The folder of Python's package torch")
endif()
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES COMPOSER_WHEEL)

# What scripts/bundle-deps packed, if it is there, comes before the system's libraries.
list(PREPEND CMAKE_PREFIX_PATH "${CMAKE_CURRENT_LIST_DIR}/../build/deps" "${COMPOSER_WHEEL}")
