# A folder with a CMakeLists.txt is a layer. It includes only from the layers before it.
foreach(layer base platform graph ops formats passes plan cpu gpu runtime inspect vision quantize)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${layer}/CMakeLists.txt)
    add_subdirectory(${layer})
  endif()
endforeach()

add_library(dwell_layers INTERFACE)
target_link_libraries(dwell_layers INTERFACE dwell_inspect dwell_vision dwell_quantize)
add_library(dwell::dwell ALIAS dwell_layers)
