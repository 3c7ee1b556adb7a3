# find_sources(RESULT FOLDER) lists the sources under FOLDER. A file or folder named posix or windows
# is for that system alone.
function(find_sources result folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${folder} ${folder}/*.cpp)
  if(WIN32)
    list(FILTER sources EXCLUDE REGEX "(^|/)posix[/.]")
  else()
    list(FILTER sources EXCLUDE REGEX "(^|/)windows[/.]")
  endif()
  list(TRANSFORM sources PREPEND ${folder}/)
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# dwell_layer(NAME [DEPENDENCY...]) builds the sources under src/NAME as the library dwell_NAME.
function(dwell_layer name)
  find_sources(sources ${PROJECT_SOURCE_DIR}/src/${name})
  add_library(dwell_${name} STATIC ${sources})
  target_include_directories(dwell_${name} PUBLIC ${PROJECT_SOURCE_DIR}/include
                                                  ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(dwell_${name} PUBLIC ${ARGN})
  set_property(GLOBAL APPEND PROPERTY DWELL_LAYERS dwell_${name})
endfunction()

# dwell_test(NAME [DEPENDENCY...]) builds the sources under tests/NAME as the program test_NAME.
function(dwell_test name)
  find_sources(sources ${PROJECT_SOURCE_DIR}/tests/${name})
  add_executable(test_${name} ${sources})
  target_link_libraries(test_${name} PRIVATE dwell_test_support ${ARGN})
  add_test(NAME ${name} COMMAND test_${name})
  set_property(GLOBAL APPEND PROPERTY DWELL_TESTS test_${name})
endfunction()
