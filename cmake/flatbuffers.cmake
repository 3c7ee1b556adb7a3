# library::flatbuffers and the schema compiler. Both must be of one release, and the compiler must
# run on this machine, so a cross build takes this machine's headers too.
if(DWELL_SYSTEM_LIBRARIES)
  find_program(DWELL_FLATC flatc NO_CMAKE_FIND_ROOT_PATH)
endif()
if(DWELL_FLATC)
  cmake_path(GET DWELL_FLATC PARENT_PATH programs)
  cmake_path(SET headers NORMALIZE ${programs}/../include/flatbuffers)
endif()

if(DWELL_FLATC AND EXISTS ${headers})
  set(flatc ${DWELL_FLATC})
else()
  fetch(flatbuffers root)
  set(headers ${root}/include/flatbuffers)
  set(flatc ${root}-build/flatc)
  if(NOT CMAKE_CROSSCOMPILING AND NOT CMAKE_TOOLCHAIN_FILE)
    set(compiler -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER})
  endif()
  # It reads three small schemas, so optimizing it would only cost time.
  ExternalProject_Add(build_flatc SOURCE_DIR ${root} BINARY_DIR ${root}-build PREFIX fetched
                      CMAKE_ARGS -DCMAKE_BUILD_TYPE=None -DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM}
                                 -DCMAKE_POLICY_VERSION_MINIMUM=3.5 ${compiler}
                                 -DFLATBUFFERS_BUILD_TESTS=OFF -DFLATBUFFERS_BUILD_FLATLIB=OFF
                      BUILD_BYPRODUCTS ${flatc} INSTALL_COMMAND "" EXCLUDE_FROM_ALL ON
                      LOG_CONFIGURE ON LOG_BUILD ON LOG_OUTPUT_ON_FAILURE ON)
  set(flatc_target build_flatc)
endif()

# Behind a link, they bring no other header of this machine with them.
set(link ${PROJECT_BINARY_DIR}/flatbuffers-headers)
file(MAKE_DIRECTORY ${link})
file(CREATE_LINK ${headers} ${link}/flatbuffers SYMBOLIC)
add_library(library::flatbuffers INTERFACE IMPORTED GLOBAL)
target_include_directories(library::flatbuffers SYSTEM INTERFACE ${link})
# Only its parser of text needs a locale, and that would need its compiled part.
target_compile_definitions(library::flatbuffers INTERFACE FLATBUFFERS_LOCALE_INDEPENDENT=0)

# compile_schema(TARGET SCHEMA FOLDER [FLAG...]) lets TARGET include FOLDER/NAME_generated.h.
function(compile_schema target schema folder)
  set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
  cmake_path(GET schema STEM name)
  cmake_path(SET header NORMALIZE ${generated}/${folder}/${name}_generated.h)
  add_custom_command(OUTPUT ${header} DEPENDS ${schema} ${flatc_target}
                     COMMAND ${flatc} --cpp ${ARGN} -o ${generated}/${folder}
                             ${CMAKE_CURRENT_SOURCE_DIR}/${schema})
  target_sources(${target} PRIVATE ${header})
  target_include_directories(${target} SYSTEM PRIVATE ${generated})
  target_link_libraries(${target} PRIVATE library::flatbuffers)
endfunction()
