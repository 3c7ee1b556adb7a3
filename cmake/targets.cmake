# The one table of targets: instruction sets with a vector width. It gives the build its flags, and
# src/cpu/target.h its rows. The first target of an architecture runs on all its processors.
#
#   LANES       32-bit lanes in a vector
#   PRODUCT     how it multiplies bytes: a ByteProduct
#   CYCLES      what a vector instruction costs in the estimates; "half" is a 256-bit one's cost
#   KINDS       NAME.KIND.cpp is compiled for it: simd is any inner loop, dot 8-bit arithmetic, half
#               what gains from half-width AVX-512, bf16 bfloat16, and tile products of whole tiles
#   FEATURES    what the processor must have, by the names of platform/cpu_features.h
#   ALLOWED_BY  the values of DWELL_MAX_ISA that leave it on
function(list_targets)
  set(avx2 avx2 fma bmi2)
  set(avx512 ${avx2} avx512f avx512bw avx512dq avx512vl)
  set(tiles plaintiles amx)
  target(portable ARCH other x86 LANES 4 PRODUCT pairs CYCLES 1.5 KINDS simd dot
         ALLOWED_BY portable sse41 avx2 avxvnni avx512 avx512vnni ${tiles})
  target(sse41 ARCH x86 LANES 4 PRODUCT pairs CYCLES 1 KINDS simd dot FEATURES sse4.1
         ALLOWED_BY sse41 avx2 avxvnni avx512 avx512vnni ${tiles})
  target(avx2 ARCH x86 LANES 8 PRODUCT pairs CYCLES half KINDS simd dot FEATURES ${avx2}
         ALLOWED_BY avx2 avxvnni avx512 avx512vnni ${tiles})
  target(avxvnni ARCH x86 LANES 8 PRODUCT mixed_dot CYCLES half KINDS dot FEATURES ${avx2} avxvnni
         ALLOWED_BY avxvnni avx512vnni ${tiles})
  target(avx512 ARCH x86 LANES 16 PRODUCT pairs CYCLES 1 KINDS simd dot FEATURES ${avx512}
         ALLOWED_BY avx512 avx512vnni ${tiles})
  target(avx512half ARCH x86 LANES 8 PRODUCT mixed_dot CYCLES "0.98 * half" KINDS dot half
         FEATURES ${avx512} avx512vnni ALLOWED_BY avx512vnni ${tiles})
  target(avx512vnni ARCH x86 LANES 16 PRODUCT mixed_dot CYCLES 1 KINDS dot
         FEATURES ${avx512} avx512vnni ALLOWED_BY avx512vnni ${tiles})
  target(avx512bf16 ARCH x86 LANES 16 PRODUCT pairs CYCLES 1 KINDS bf16
         FEATURES ${avx512} avx512bf16 ALLOWED_BY avx512vnni ${tiles})
  # AMX's kernels over plain loops, so that any processor can test them.
  target(plaintiles ARCH x86 LANES 8 PRODUCT mixed_dot CYCLES 0.1 KINDS tile FEATURES ${avx2}
         ALLOWED_BY plaintiles)
  target(amx ARCH x86 LANES 16 PRODUCT mixed_dot CYCLES 1 KINDS tile
         FEATURES ${avx512} avx512vnni avx512bf16 amx-tile amx-int8 amx-bf16 ALLOWED_BY amx)
  # Every AArch64 processor has NEON, so that is as portable as code gets.
  target(neon ARCH arm LANES 4 PRODUCT widening CYCLES 1 KINDS simd dot
         ALLOWED_BY portable neon neondot)
  target(neondot ARCH arm LANES 4 PRODUCT same_sign_dot CYCLES 1 KINDS dot FEATURES dotprod
         ALLOWED_BY neondot)
endfunction()

set(architecture other)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(architecture x86)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(architecture arm)
endif()

function(target name)
  cmake_parse_arguments(PARSE_ARGV 1 row "" "LANES;PRODUCT;CYCLES" "ARCH;KINDS;FEATURES;ALLOWED_BY")
  set(flags ${row_FEATURES})
  if(architecture STREQUAL arm)
    list(TRANSFORM flags PREPEND -march=armv8.2-a+)
    # Scheduling before registers are allocated moves a tile's loads so early that its sums spill.
    list(APPEND flags $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
  else()
    list(TRANSFORM flags PREPEND -m)
  endif()
  if(architecture IN_LIST row_ARCH AND NOT name IN_LIST DWELL_OMIT_TARGETS)
    set_property(GLOBAL APPEND PROPERTY DWELL_TARGETS ${name})
    set_property(GLOBAL PROPERTY DWELL_KINDS_${name} ${row_KINDS})
    set_property(GLOBAL PROPERTY DWELL_FLAGS_${name} ${flags} -DDWELL_TARGET=${name}
                                                     -DDWELL_LANES=${row_LANES})
  else()
    set(row_KINDS "")
    set(row_ALLOWED_BY "")
  endif()
  foreach(column KINDS FEATURES ALLOWED_BY)
    list(JOIN row_${column} " " ${column})
  endforeach()
  set_property(GLOBAL APPEND_STRING PROPERTY DWELL_TARGET_ROWS
               "  ROW(${name}, ${row_LANES}, ${row_PRODUCT}, ${row_CYCLES}, \"${KINDS}\", "
               "\"${FEATURES}\", \"${ALLOWED_BY}\") \\\n")
endfunction()

list_targets()
get_property(target_rows GLOBAL PROPERTY DWELL_TARGET_ROWS)
string(REPLACE ";" "" target_rows "${target_rows}")
file(CONFIGURE OUTPUT generated/cpu/target_rows.h @ONLY
     CONTENT "// Made from cmake/targets.cmake.\n#pragma once\n#define DWELL_TARGETS(ROW) \\\n@target_rows@\n")
include_directories(SYSTEM ${PROJECT_BINARY_DIR}/generated)

# compile_per_target(LAYER) compiles the layer's inner loops for each target that has their kind.
function(compile_per_target layer)
  get_target_property(all_sources dwell_${layer} SOURCES)
  set(plain_sources ${all_sources})
  list(FILTER plain_sources EXCLUDE REGEX "\\.[a-z0-9]+\\.cpp$")
  set_target_properties(dwell_${layer} PROPERTIES SOURCES "${plain_sources}")

  get_property(targets GLOBAL PROPERTY DWELL_TARGETS)
  foreach(target ${targets})
    get_property(kinds GLOBAL PROPERTY DWELL_KINDS_${target})
    get_property(flags GLOBAL PROPERTY DWELL_FLAGS_${target})
    list(JOIN kinds "|" kinds)
    set(sources ${all_sources})
    list(FILTER sources INCLUDE REGEX "\\.(${kinds})\\.cpp$")
    if(sources)
      add_library(dwell_${layer}_${target} OBJECT ${sources})
      set_property(GLOBAL APPEND PROPERTY DWELL_VECTOR_TARGETS dwell_${layer}_${target})
      target_link_libraries(dwell_${layer}_${target} PRIVATE dwell_graph)
      # Optimized in every build: a library function that is not inlined could reach other callers
      # with this target's instructions in it. scripts/check_symbols.py looks for those.
      target_compile_options(dwell_${layer}_${target} PRIVATE -O2 -fwrapv -U_GLIBCXX_ASSERTIONS
                                                              ${flags})
      target_sources(dwell_${layer} PRIVATE $<TARGET_OBJECTS:dwell_${layer}_${target}>)
    endif()
  endforeach()
endfunction()
