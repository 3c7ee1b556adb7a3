# Parsing the standard library and GoogleTest is a third or more of the cost of compiling a file,
# so each is parsed once. The project's own headers stay out: each file must include those it uses.
# scripts/tidy.py precompiles the same headers for clang-tidy.
set(standard_headers
    <algorithm> <array> <cmath> <cstdint> <cstring> <filesystem> <functional> <limits> <map>
    <memory> <numeric> <optional> <ranges> <span> <stdexcept> <string> <unordered_map> <vector>)

# precompile(OWNER TARGETS TARGET... HEADERS HEADER...) lets TARGETS share OWNER's parsed HEADERS.
function(precompile owner)
  cmake_parse_arguments(PARSE_ARGV 1 shared "" "" "TARGETS;HEADERS")
  target_precompile_headers(${owner} PRIVATE ${shared_HEADERS})
  list(REMOVE_ITEM shared_TARGETS ${owner})
  foreach(target ${shared_TARGETS})
    target_precompile_headers(${target} REUSE_FROM ${owner})
    # A program would get -fPIE, which cannot share headers with a library's -fPIC.
    target_compile_options(${target} PRIVATE -fPIC)
  endforeach()
endfunction()

get_property(targets GLOBAL PROPERTY DWELL_LAYERS)
if(DWELL_BUILD_CLI)
  list(APPEND targets dwell_cli)
endif()
get_property(vector_targets GLOBAL PROPERTY DWELL_VECTOR_TARGETS)
compile_in_groups(${targets} ${vector_targets})
compile_in_groups(dwell_c)
if(DWELL_BUILD_PYTHON)
  compile_in_groups(dwell_python)
endif()

# This layer has its own level of optimization.
list(REMOVE_ITEM targets dwell_ops)
precompile(dwell_ops HEADERS ${standard_headers})
if(DWELL_SANITIZE STREQUAL thread)
  list(REMOVE_ITEM targets ${thread_checked_layers})
  precompile(dwell_platform TARGETS ${thread_checked_layers} HEADERS ${standard_headers})
endif()
precompile(dwell_base TARGETS ${targets} HEADERS ${standard_headers})

if(DWELL_BUILD_TESTS)
  get_property(targets GLOBAL PROPERTY DWELL_TESTS)
  compile_in_groups(dwell_test_support ${targets})
  precompile(dwell_test_support TARGETS ${targets}
             HEADERS ${standard_headers} <random> <gmock/gmock.h>)
endif()
