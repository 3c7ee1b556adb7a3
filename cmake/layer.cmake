# dwell_layer(NAME [DEPENDENCY...]) builds the sources under src/NAME as the library dwell_NAME.
function(dwell_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${name}/*.cpp)
  add_library(dwell_${name} STATIC ${sources})
  target_include_directories(dwell_${name} PUBLIC ${PROJECT_SOURCE_DIR}/include
                                                  ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(dwell_${name} PUBLIC ${ARGN})
  set_property(GLOBAL APPEND PROPERTY DWELL_LAYERS dwell_${name})
endfunction()

# dwell_test(NAME [DEPENDENCY...]) builds the sources under tests/NAME as the program test_NAME.
function(dwell_test name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${name}/*.cpp)
  add_executable(test_${name} ${sources})
  target_link_libraries(test_${name} PRIVATE dwell_test_support ${ARGN})
  add_test(NAME ${name} COMMAND test_${name})
  set_property(GLOBAL APPEND PROPERTY DWELL_TESTS test_${name})
endfunction()
