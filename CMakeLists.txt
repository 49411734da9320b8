cmake_minimum_required(VERSION 3.24)
project(tilewright LANGUAGES CXX)

option(TILEWRIGHT_PYTHON "Build the Python extension" ON)
option(TILEWRIGHT_TESTS "Build the C++ tests" OFF)
set(TILEWRIGHT_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")

if(TILEWRIGHT_SANITIZE)
  add_compile_options(-fsanitize=${TILEWRIGHT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TILEWRIGHT_SANITIZE})
endif()

find_package(Threads REQUIRED)

file(GLOB library_sources CONFIGURE_DEPENDS
  src/numeric/*.cpp src/ir/*.cpp src/passes/*.cpp src/reference/*.cpp src/tile/*.cpp src/ranks/*.cpp
  src/vm/*.cpp)
add_library(tilewright STATIC ${library_sources})
target_include_directories(tilewright PUBLIC src)
target_link_libraries(tilewright PUBLIC Threads::Threads)
# A contracted multiply-add would round once where the chip rounds twice.
target_compile_options(tilewright PUBLIC -ffp-contract=off -Wall -Wextra -Wno-missing-field-initializers)
include(cmake/simd.cmake)
include(cmake/ucx.cmake)

# Parsing the standard library again for each file would be a third of the build. A compiler cache does better alone.
function(precompile_standard_headers target)
  if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
    target_precompile_headers(${target} PRIVATE <algorithm> <array> <functional> <list> <map> <memory> <mutex>
      <optional> <set> <span> <sstream> <string> <unordered_map> <unordered_set> <variant> <vector> ${ARGN})
  endif()
endfunction()
precompile_standard_headers(tilewright)

if(TILEWRIGHT_PYTHON)
  include(cmake/python.cmake)
endif()
if(TILEWRIGHT_TESTS)
  include(cmake/tests.cmake)
endif()
