# The one program that `make test-arm` cross-compiles and emulates: the kernel tests, the pass tests
# and corpus_test.cpp. It leaves out what needs a library built for Arm. Its kernels are compiled as
# in any build, and the rest as cheaply as can be.
set(src ${PROJECT_SOURCE_DIR}/src)
set(headers <algorithm> <array> <cmath> <cstring> <functional> <map> <numeric> <ranges> <set>
            <unordered_map> <base/errors.h> <graph/graph.h> <graph/tensors.h>)

foreach(layer base platform graph ops plan cpu vision)
  add_subdirectory(${src}/${layer} ${layer} EXCLUDE_FROM_ALL)
endforeach()
target_precompile_headers(dwell_cpu_neon PRIVATE <arm_neon.h> ${headers})

add_library(engine OBJECT)
find_program(FLATC flatc REQUIRED)
file(GLOB schemas CONFIGURE_DEPENDS ${src}/formats/tflite/*.fbs)
foreach(schema ${schemas})
  cmake_path(GET schema STEM name)
  add_custom_command(OUTPUT formats/tflite/${name}_generated.h DEPENDS ${schema}
                     COMMAND ${FLATC} --cpp --scoped-enums --reflect-types -o formats/tflite ${schema})
  target_sources(engine PRIVATE formats/tflite/${name}_generated.h)
endforeach()
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${src}/*.cpp)
set(layers "base|platform|graph|ops|passes|plan|cpu|vision")
list(FILTER sources INCLUDE REGEX
     "/src/((${layers})/|formats/(tflite/|composites/|[a-z_]+\\.cpp))")
list(FILTER sources EXCLUDE REGEX "(/formats/(read|declaration|weight_file|zip)|\\.[a-z0-9]+)\\.cpp$")
list(FILTER sources EXCLUDE REGEX "/src/vision/(decoders|task)/")
target_sources(engine PRIVATE ${sources})
target_include_directories(engine PUBLIC ${PROJECT_SOURCE_DIR}/include ${src})
target_include_directories(engine SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_precompile_headers(engine PRIVATE ${headers})

set(GOOGLETEST_SOURCES /usr/src/googletest CACHE PATH "The root of GoogleTest's sources")
set(gtest ${GOOGLETEST_SOURCES}/googletest)
set(gmock ${GOOGLETEST_SOURCES}/googlemock)
add_library(googletest OBJECT ${gtest}/src/gtest-all.cc ${gtest}/src/gtest_main.cc
                              ${gmock}/src/gmock-all.cc)
target_include_directories(googletest SYSTEM PRIVATE ${gtest} ${gmock})
target_compile_options(googletest PRIVATE -O0)
set_target_properties(googletest PROPERTIES UNITY_BUILD ON)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/*.cpp)
list(FILTER sources INCLUDE REGEX "/tests/(arm|cpu|passes|platform|support)/")
add_executable(test_arm ${sources})
compile_in_groups(engine test_arm)
target_include_directories(test_arm PRIVATE ..)
target_precompile_headers(test_arm PRIVATE ${headers} <random> <gmock/gmock.h>)
# CMake counts the precompiled header among the objects.
target_link_libraries(test_arm PRIVATE engine googletest $<TARGET_OBJECTS:dwell_cpu_neondot>
                      "$<FILTER:$<TARGET_OBJECTS:dwell_cpu_neon>,EXCLUDE,gch$>"
                      $<TARGET_OBJECTS:dwell_vision_neon>)
add_dependencies(test_arm dwell_cpu_neon dwell_cpu_neondot dwell_vision_neon)
