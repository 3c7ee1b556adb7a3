# A folder with a CMakeLists.txt is a layer. It includes only from the layers before it.
foreach(layer base platform graph ops formats passes plan cpu gpu runtime)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${layer}/CMakeLists.txt)
    add_subdirectory(${layer})
  endif()
endforeach()
