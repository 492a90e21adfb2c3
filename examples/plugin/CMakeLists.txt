# A project of its own: cmake -B build -DCMAKE_PREFIX_PATH=WHERE_COMPOSER_IS && cmake --build build
cmake_minimum_required(VERSION 3.25)
project(mine LANGUAGES C CXX)
find_package(composer 0.1 REQUIRED COMPONENTS cli)

# For the stock command: composer train -f run.yaml --plugins build/libmine.so
add_library(mine MODULE plugins.cpp)
target_link_libraries(mine PRIVATE composer::composer)

# Or a command that has them built in: build/my_composer train -f run.yaml
add_executable(my_composer main.cpp plugins.cpp)
target_link_libraries(my_composer PRIVATE composer::cli)
