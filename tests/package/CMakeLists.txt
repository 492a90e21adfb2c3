# An application, as scripts/package-check builds it outside the checkout.
cmake_minimum_required(VERSION 3.25)
project(application LANGUAGES C CXX)

if(COMPOSER_URL)
  find_package(Torch REQUIRED)
  include(FetchContent)
  FetchContent_Declare(composer GIT_REPOSITORY ${COMPOSER_URL} GIT_TAG ${COMPOSER_TAG})
  FetchContent_MakeAvailable(composer)
else()
  find_package(composer 0.1 REQUIRED COMPONENTS trainer composer)
endif()

add_executable(quickstart quickstart.cpp)
target_link_libraries(quickstart PRIVATE composer::composer)

add_executable(plain_module plain_module.cpp)
target_link_libraries(plain_module PRIVATE composer::trainer)
