find_package(GTest REQUIRED)

# One program for each folder of tests, such as `ir_tests`.
file(GLOB test_folders LIST_DIRECTORIES true CONFIGURE_DEPENDS tests/*)
enable_testing()
foreach(folder IN LISTS test_folders)
  file(GLOB sources CONFIGURE_DEPENDS "${folder}/*.cpp")
  if(sources)
    get_filename_component(name "${folder}" NAME)
    add_executable(${name}_tests ${sources})
    compile_by_folder(${name}_tests ${sources})
    target_include_directories(${name}_tests PRIVATE tests)
    target_link_libraries(${name}_tests PRIVATE tilewright GTest::gmock GTest::gtest_main)
    target_compile_definitions(${name}_tests PRIVATE TILEWRIGHT_TEST_DIR="${folder}")
    add_test(NAME ${name} COMMAND ${name}_tests)
  endif()
endforeach()
target_link_libraries(api_tests PRIVATE tilewright_api)

find_package(Python REQUIRED COMPONENTS Interpreter)
string(REGEX REPLACE ".+" "-fsanitize=\\0" sanitizer_flag "${TILEWRIGHT_SANITIZE}")
add_test(NAME samples COMMAND "${PROJECT_SOURCE_DIR}/tests/api/samples.sh" "${PROJECT_BINARY_DIR}")
set_tests_properties(samples PROPERTIES
  ENVIRONMENT "CMAKE=${CMAKE_COMMAND};PYTHON=${Python_EXECUTABLE};LDFLAGS=${sanitizer_flag}")
