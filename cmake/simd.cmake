# Adds the SIMD kernels to the library. Only Highway's headers are used, so there is nothing to link or ship.

set(highway_version 1.0.7)
set(highway_sha256 5434488108186c170a5e2fca5e3c9b6ef59a1caa4d520b008a9b8be6b8abe6c5)

# Sets `folder` to the headers of the pinned release, unless it cannot be downloaded.
function(download_highway folder)
  set(root "${PROJECT_BINARY_DIR}/highway-${highway_version}")
  if(NOT EXISTS "${root}/hwy/highway.h")
    # EXPECTED_HASH would make a failed download fatal.
    file(DOWNLOAD "https://github.com/google/highway/archive/refs/tags/${highway_version}.tar.gz" "${root}.tar.gz"
      TLS_VERIFY ON TIMEOUT 60 INACTIVITY_TIMEOUT 15 STATUS status)
    if(NOT status MATCHES "^0;")
      return()
    endif()
    file(SHA256 "${root}.tar.gz" sha256)
    if(NOT sha256 STREQUAL highway_sha256)
      message(WARNING "Ignoring the download of Highway, whose SHA-256 is ${sha256}.")
      return()
    endif()
    file(ARCHIVE_EXTRACT INPUT "${root}.tar.gz" DESTINATION "${PROJECT_BINARY_DIR}")
  endif()
  set(${folder} "${root}" PARENT_SCOPE)
endfunction()

# Compiles every kernel source for one `Isa`. No -m flag is passed: Highway applies the instruction set to its own
# namespaces alone, so inline functions that are shared with the rest of the library run on any CPU.
function(add_isa isa)
  file(GLOB sources CONFIGURE_DEPENDS src/simd/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/isa\\.cpp$")
  if(sources)
    add_library(simd_${isa} OBJECT ${sources})
    target_include_directories(simd_${isa} PRIVATE src)
    target_include_directories(simd_${isa} SYSTEM PRIVATE "${highway_headers}")
    target_compile_options(simd_${isa} PRIVATE $<TARGET_PROPERTY:tilewright,INTERFACE_COMPILE_OPTIONS>)
    target_compile_definitions(simd_${isa} PRIVATE
      TILEWRIGHT_ISA=${isa} HWY_COMPILE_ONLY_STATIC HWY_IS_DEBUG_BUILD=0 ${ARGN})
    target_sources(tilewright PRIVATE $<TARGET_OBJECTS:simd_${isa}>)
  endif()
endfunction()

target_sources(tilewright PRIVATE src/simd/isa.cpp)

find_package(hwy 1.0.3 CONFIG QUIET)
if(hwy_FOUND)
  get_target_property(highway_headers hwy::hwy INTERFACE_INCLUDE_DIRECTORIES)
else()
  download_highway(highway_headers)
endif()

if(NOT highway_headers)
  message(WARNING "Highway is not installed and could not be downloaded, so only the portable kernels are built. "
    "They are much slower: install Highway (libhwy-dev on Debian) and build again.")
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  add_isa(Avx512 HWY_BASELINE_TARGETS=HWY_AVX3)
  add_isa(Avx2 HWY_BASELINE_TARGETS=HWY_AVX2)
  target_compile_definitions(tilewright PUBLIC TILEWRIGHT_SIMD_X86)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  add_isa(Neon)
  # Highway marks its functions so, and GCC inlines them only into the like. No such instruction is used.
  target_compile_options(simd_Neon PRIVATE -march=armv8-a+crypto)
  target_compile_definitions(tilewright PUBLIC TILEWRIGHT_SIMD_NEON)
else()
  message(WARNING "There are no SIMD kernels for ${CMAKE_SYSTEM_PROCESSOR}, so only the portable ones are built.")
endif()
