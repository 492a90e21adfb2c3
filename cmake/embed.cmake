# composer_embed(HEADER FILE...) generates <composer/embedded/HEADER>, which has each text file
# as a string_view in composer::embedded: page.css is page_css.
function(composer_embed header)
  set(text "#pragma once\n\n#include <string_view>\n\nnamespace composer::embedded {\n\n")
  foreach(file ${ARGN})
    cmake_path(GET file FILENAME name)
    string(MAKE_C_IDENTIFIER "${name}" name)
    file(READ "${file}" content)
    string(APPEND text
           "inline constexpr std::string_view ${name} = R\"embedded(${content})embedded\";\n")
  endforeach()
  string(APPEND text "\n}  // namespace composer::embedded\n")
  # Through a variable, so that nothing in the files is taken for CMake's own syntax.
  file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/include/composer/embedded/${header}"
       CONTENT "@text@" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
endfunction()
