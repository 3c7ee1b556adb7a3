# compile_per_target(LAYER) compiles the layer's inner loops for each instruction set.
# NAME.simd.cpp is compiled once per vector target, NAME.dot.cpp once per target that has its own
# 8-bit arithmetic, NAME.half.cpp for half-width AVX-512, and NAME.bf16.cpp for the target with
# bfloat16. See src/cpu/target.h.
function(compile_per_target layer)
  set(portable_kinds simd dot)
  set(targets portable)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    list(APPEND targets avx2 avxvnni avx512 avx512half avx512vnni avx512bf16)
    set(avx2_flags -mavx2 -mfma -mbmi2)
    set(avx2_kinds simd dot)
    set(avxvnni_flags ${avx2_flags} -mavxvnni)
    set(avxvnni_kinds dot)
    set(avx512_flags ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
    set(avx512_kinds simd dot)
    set(avx512vnni_flags ${avx512_flags} -mavx512vnni)
    set(avx512vnni_kinds dot)
    set(avx512half_flags ${avx512vnni_flags} -DDWELL_HALF_WIDTH)
    set(avx512half_kinds dot half)
    set(avx512bf16_flags ${avx512_flags} -mavx512bf16)
    set(avx512bf16_kinds bf16)
  elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    set(targets neon neondot)
    # Scheduling before registers are allocated moves a tile's loads so early that its sums spill.
    set(neon_flags $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
    set(neon_kinds simd dot)
    set(neondot_flags ${neon_flags} -march=armv8.2-a+dotprod)
    set(neondot_kinds dot)
  endif()

  get_target_property(all_sources dwell_${layer} SOURCES)
  set(plain_sources ${all_sources})
  list(FILTER plain_sources EXCLUDE REGEX "\\.(simd|dot|half|bf16)\\.cpp$")
  set_target_properties(dwell_${layer} PROPERTIES SOURCES "${plain_sources}")

  foreach(target ${targets})
    list(JOIN ${target}_kinds "|" kinds)
    set(sources ${all_sources})
    list(FILTER sources INCLUDE REGEX "\\.(${kinds})\\.cpp$")
    if(sources)
      add_library(dwell_${layer}_${target} OBJECT ${sources})
      set_property(GLOBAL APPEND PROPERTY DWELL_VECTOR_TARGETS dwell_${layer}_${target})
      target_link_libraries(dwell_${layer}_${target} PRIVATE dwell_graph)
      target_compile_definitions(dwell_${layer}_${target} PRIVATE DWELL_TARGET=${target})
      # Optimized in every build: a library function that is not inlined could reach other callers
      # with this target's instructions in it.
      target_compile_options(dwell_${layer}_${target} PRIVATE -O2 -fwrapv -U_GLIBCXX_ASSERTIONS
                                                              ${${target}_flags})
      target_sources(dwell_${layer} PRIVATE $<TARGET_OBJECTS:dwell_${layer}_${target}>)
    endif()
  endforeach()
endfunction()
