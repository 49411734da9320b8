# A project of its own, which uses Tilewright as any other would.
cmake_minimum_required(VERSION 3.24)
project(tilewright_samples LANGUAGES CXX)

find_package(tilewright REQUIRED)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

add_library(sample_support STATIC sample.cpp matmul.cpp)
target_link_libraries(sample_support PUBLIC tilewright::tilewright)
target_include_directories(sample_support PUBLIC .)

foreach(source basic_matmul.cpp optimized_matmul.cpp quant_matmul.cpp mla/mla.cpp)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE sample_support)
endforeach()
target_compile_definitions(mla PRIVATE MLA_FOLDER="${PROJECT_SOURCE_DIR}/mla")
