# compile_in_groups(TARGET...) compiles the targets' files in a few large groups. Each template is
# then instantiated once for a group, so compiling and clang-tidy take a third of the time.
# A group can hide a missing include, which `make plain-build` finds.
function(compile_in_groups)
  if(NOT DWELL_QUICK_BUILD)
    return()
  endif()
  foreach(target ${ARGN})
    get_target_property(folder ${target} SOURCE_DIR)
    get_target_property(files ${target} SOURCES)
    list(FILTER files INCLUDE REGEX "\\.cpp$")
    foreach(file ${files})
      cmake_path(ABSOLUTE_PATH file BASE_DIRECTORY ${folder} NORMALIZE)
      list(APPEND sources ${file})
    endforeach()
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
    # In a group, a class of an unnamed namespace seems to come from a header.
    target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  endforeach()
  list(REMOVE_DUPLICATES sources)

  find_program(PYTHON python3 REQUIRED)
  execute_process(COMMAND ${PYTHON} ${PROJECT_SOURCE_DIR}/scripts/unity_groups.py ${sources}
                  OUTPUT_VARIABLE groups COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "[^\n]+" groups "${groups}")
  foreach(source group IN ZIP_LISTS sources groups)
    set_source_files_properties(${source} TARGET_DIRECTORY ${ARGN} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})
endfunction()
