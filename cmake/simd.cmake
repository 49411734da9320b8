# Adds the SIMD kernels to the library. Only the headers of Highway and Xbyak are used, so there is nothing to link or ship.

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

file(GLOB generic_sources CONFIGURE_DEPENDS src/simd/generic/*.cpp)
target_sources(tilewright PRIVATE src/simd/isa.cpp ${generic_sources})
# Nothing reads the floating-point flags, and a loop that must keep them exact is not vectorised.
set_source_files_properties(${generic_sources} PROPERTIES
  COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3>;-fopenmp-simd;-fno-trapping-math")

# An sdist carries those headers. A checkout uses those of the machine.
if(EXISTS "${PROJECT_SOURCE_DIR}/third_party/highway")
  set(highway_headers "${PROJECT_SOURCE_DIR}/third_party/highway")
else()
  find_package(hwy 1.0.3 CONFIG QUIET)
  if(hwy_FOUND)
    get_target_property(highway_headers hwy::hwy INTERFACE_INCLUDE_DIRECTORIES)
  endif()
endif()

if(NOT highway_headers)
  message(WARNING "Highway is not installed, so only the generic kernels are built, which are several times slower. "
    "For full speed, install Highway (libhwy-dev on Debian) and build again.")
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  find_path(XBYAK_INCLUDE_DIR xbyak/xbyak.h HINTS "${PROJECT_SOURCE_DIR}/third_party/xbyak")
  if(XBYAK_INCLUDE_DIR)
    set(compiles_loops TILEWRIGHT_XBYAK)
    file(GLOB x86_sources CONFIGURE_DEPENDS src/simd/x86/*.cpp)
    target_sources(tilewright PRIVATE ${x86_sources})
    target_include_directories(tilewright SYSTEM PRIVATE "${XBYAK_INCLUDE_DIR}")
  else()
    message(WARNING "Xbyak is not installed, so fused loops are interpreted, which is slower. "
      "For full speed, install Xbyak (libxbyak-dev on Debian) and build again.")
  endif()
  add_isa(Avx512 HWY_BASELINE_TARGETS=HWY_AVX3 ${compiles_loops})
  add_isa(Avx2 HWY_BASELINE_TARGETS=HWY_AVX2 ${compiles_loops})
  target_compile_definitions(tilewright PUBLIC TILEWRIGHT_SIMD_X86)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  add_isa(Neon)
  # Highway marks its functions so, and GCC inlines them only into the like. No such instruction is used.
  target_compile_options(simd_Neon PRIVATE -march=armv8-a+crypto)
  target_compile_definitions(tilewright PUBLIC TILEWRIGHT_SIMD_NEON)
else()
  message(WARNING "There are no tuned kernels for ${CMAKE_SYSTEM_PROCESSOR}, so only the generic ones are built.")
endif()
