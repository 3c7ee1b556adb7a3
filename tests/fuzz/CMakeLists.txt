add_library(dwell_fuzz_targets STATIC mutators.cpp targets.cpp ../runtime/onnx_file.cpp
                                      ${PROJECT_SOURCE_DIR}/cli/data/npy.cpp)
target_include_directories(dwell_fuzz_targets PRIVATE ${PROJECT_SOURCE_DIR}/cli)
target_link_libraries(dwell_fuzz_targets PUBLIC dwell_inspect dwell_test_support)

dwell_test(fuzz dwell_fuzz_targets)
set_property(TARGET test_fuzz PROPERTY SOURCES findings_test.cpp)
set_property(SOURCE findings_test.cpp PROPERTY COMPILE_DEFINITIONS
             FINDINGS="${CMAKE_CURRENT_SOURCE_DIR}/findings")

# These link only in the `fuzz` preset, which builds with Clang.
function(dwell_fuzzer format try mutate)
  add_executable(fuzz_${format} EXCLUDE_FROM_ALL entry.cpp)
  target_compile_definitions(fuzz_${format} PRIVATE DWELL_TRY=${try} DWELL_MUTATE=${mutate})
  target_link_libraries(fuzz_${format} PRIVATE dwell_fuzz_targets)
  target_link_options(fuzz_${format} PRIVATE -fsanitize=fuzzer)
endfunction()
dwell_fuzzer(onnx try_model mutate_protobuf)
dwell_fuzzer(tflite try_model mutate_words)
dwell_fuzzer(openvino try_openvino mutate_text)
dwell_fuzzer(npy try_npy mutate_text)

# Vector loops take no branch on a file's contents, and tracing them would only slow the search.
# AddressSanitizer alone checks them.
if(CMAKE_BUILD_TYPE STREQUAL Fuzz)
  get_property(vector_targets GLOBAL PROPERTY DWELL_VECTOR_TARGETS)
  foreach(target ${vector_targets})
    target_compile_options(${target} PRIVATE -fno-sanitize=fuzzer-no-link,undefined)
  endforeach()
endif()
