# Each layer includes only from those before it.
foreach(layer base platform graph ops formats passes plan cpu gpu runtime inspect vision quantize)
  add_subdirectory(${layer})
endforeach()

add_library(dwell_layers INTERFACE)
target_link_libraries(dwell_layers INTERFACE dwell_inspect dwell_vision dwell_quantize)
add_library(dwell::dwell ALIAS dwell_layers)
