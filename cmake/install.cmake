# cmake --install and cpack. Our files find one another by relative paths, so a prefix can be moved.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

get_property(libraries GLOBAL PROPERTY composer_libraries)
# A program's own RUNPATH is not searched for what its libraries need.
set_target_properties(${libraries} ${components} PROPERTIES
  INSTALL_RPATH "$ORIGIN" INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS ${libraries} composer_headers composer_torch EXPORT composer
  INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(TARGETS ${components} LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}")
install(FILES CONTRIBUTING.md LICENSE README.md DESTINATION share/doc/composer)
install(DIRECTORY docs examples DESTINATION share/doc/composer)

set(root_headers composer/trainer.h)
set(provided trainer)
if(TARGET composer)
  list(APPEND root_headers composer/composer.h composer/cli/run_cli.h)
  list(APPEND provided composer cli)

  file(RELATIVE_PATH to_libraries "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
  set_target_properties(composer PROPERTIES
    EXPORT_NAME program INSTALL_RPATH "$ORIGIN/${to_libraries}" INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS composer EXPORT composer)
  install(DIRECTORY yamls DESTINATION share/composer)
  install(FILES cli/shells/completion.bash DESTINATION share/bash-completion/completions RENAME composer)
  install(FILES cli/shells/completion.zsh DESTINATION share/zsh/site-functions RENAME _composer)
  install(FILES cli/shells/completion.fish DESTINATION share/fish/vendor_completions.d RENAME composer.fish)
endif()

configure_file(cmake/install_headers.cmake.in install_headers.cmake @ONLY)
install(SCRIPT "${PROJECT_BINARY_DIR}/install_headers.cmake")

set(package "${CMAKE_INSTALL_LIBDIR}/cmake/composer")
configure_file(cmake/composer-config.cmake.in composer-config.cmake @ONLY)
write_basic_package_version_file(composer-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT composer DESTINATION "${package}" NAMESPACE composer:: FILE composer-targets.cmake)
install(FILES cmake/torch.cmake "${PROJECT_BINARY_DIR}/composer-config.cmake"
              "${PROJECT_BINARY_DIR}/composer-config-version.cmake"
  DESTINATION "${package}")

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TXZ)
  set(CPACK_THREADS 0)
  set(CPACK_PACKAGE_FILE_NAME
      "composer-${PROJECT_VERSION}-libtorch-${Torch_VERSION}-${CMAKE_SYSTEM_PROCESSOR}")
  include(CPack)
endif()
