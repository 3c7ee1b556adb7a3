# libdwell: the one copy of the engine, which the command, the Python module and the C interface
# all link. The layers and the fetched libraries stay inside it.
add_library(dwell_shared SHARED $<TARGET_OBJECTS:dwell_runtime> $<TARGET_OBJECTS:dwell_inspect>
                                $<TARGET_OBJECTS:dwell_vision> $<TARGET_OBJECTS:dwell_quantize>)
target_link_libraries(dwell_shared PRIVATE dwell_runtime dwell_vision)
target_include_directories(dwell_shared INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
                           "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include;${PROJECT_SOURCE_DIR}/src>")
target_compile_features(dwell_shared INTERFACE cxx_std_20)
# Before glibc 2.34, the headers' futures need a library of their own.
target_link_options(dwell_shared INTERFACE -pthread)
if(WIN32)
  install(PROGRAMS ${DWELL_RUNTIME_LIBRARIES} TYPE BIN)
else()
  # The pool's threads never end, so their code must stay after a dlclose.
  target_link_options(dwell_shared PRIVATE LINKER:-z,nodelete)
endif()
set_target_properties(dwell_shared PROPERTIES EXPORT_NAME dwell OUTPUT_NAME dwell LINKER_LANGUAGE CXX)

# search_beside(TARGET PATH) lets TARGET find its libraries at PATH, from its own folder.
function(search_beside target path)
  set_target_properties(${target} PROPERTIES INSTALL_RPATH $ORIGIN${path})
  # The build tree has the same layout. To leave room for another search path, CMake would add empty
  # entries, and the loader takes those for the current folder.
  if(NOT SKBUILD)
    set_target_properties(${target} PROPERTIES BUILD_WITH_INSTALL_RPATH ON
                                               INSTALL_RPATH_USE_LINK_PATH ON)
  endif()
endfunction()
file(RELATIVE_PATH programs_to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
cmake_path(SET library_folder NORMALIZE ${PROJECT_BINARY_DIR}/cli/${programs_to_libraries})

# publish_library(TARGET EXPORTS SOVERSION VERSION) installs a shared library, which exports what
# the version script EXPORTS lists. Windows has no such scripts.
function(publish_library target exports soversion version)
  if(NOT WIN32)
    target_link_options(${target} PRIVATE LINKER:--version-script=${exports})
  endif()
  # A program's own search path does not serve its libraries' needs, so each looks beside itself.
  search_beside(${target} "")
  set_target_properties(${target} PROPERTIES LINK_DEPENDS ${exports} SOVERSION ${soversion}
                                             LIBRARY_OUTPUT_DIRECTORY ${library_folder})
  if(NOT SKBUILD)
    set_target_properties(${target} PROPERTIES VERSION ${version})
    install(TARGETS ${target} EXPORT dwell)
    return()
  endif()
  # A wheel cannot hold links. A line of linker script stands for the one that -lNAME looks for.
  install(TARGETS ${target} EXPORT dwell LIBRARY NAMELINK_SKIP)
  set(script ${PROJECT_BINARY_DIR}/linker-scripts/$<TARGET_LINKER_FILE_NAME:${target}>)
  file(GENERATE OUTPUT ${script} CONTENT "INPUT($<TARGET_SONAME_FILE_NAME:${target}>)\n")
  install(FILES ${script} TYPE LIB)
endfunction()

# A minor release may add members to the public structs, so it has a soname of its own.
publish_library(dwell_shared ${PROJECT_SOURCE_DIR}/cmake/exports.map
                ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR} ${PROJECT_VERSION})
