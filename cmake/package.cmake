# The public C++ library, and the package that `find_package(tilewright)` finds. Only its own names are exported.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

file(GLOB api_sources CONFIGURE_DEPENDS src/api/*.cpp)
add_library(tilewright_api SHARED ${api_sources})
compile_by_folder(tilewright_api ${api_sources})
target_link_libraries(tilewright_api PRIVATE tilewright)
target_compile_features(tilewright_api PUBLIC cxx_std_20)
target_include_directories(tilewright_api PUBLIC
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>" "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
set_target_properties(tilewright_api PROPERTIES
  OUTPUT_NAME tilewright EXPORT_NAME tilewright SOVERSION 1 CXX_VISIBILITY_PRESET default)

file(STRINGS python/tilewright/__init__.py version_line REGEX "^__version__")
string(REGEX MATCH "[0-9][0-9.]*" version "${version_line}")
write_basic_package_version_file(tilewright-config-version.cmake VERSION ${version} COMPATIBILITY AnyNewerVersion)

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/tilewright")
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME library)
install(TARGETS tilewright_api EXPORT tilewright-config)
install(EXPORT tilewright-config NAMESPACE tilewright:: DESTINATION "${package_folder}")
install(FILES "${PROJECT_BINARY_DIR}/tilewright-config-version.cmake" DESTINATION "${package_folder}")
install(DIRECTORY include/ TYPE INCLUDE)
