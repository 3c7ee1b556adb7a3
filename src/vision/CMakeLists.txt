dwell_layer(vision dwell_inspect)
compile_per_target(vision)
# The Arm tests take only the inner loops from this target.
if(DWELL_ARM_TESTS_ONLY)
  return()
endif()

# Static, so that the wheel needs no library. Its symbols must then stay inside whatever links it.
find_library(YAML_LIBRARY libyaml.a REQUIRED)
target_link_libraries(dwell_vision PRIVATE ${YAML_LIBRARY})
target_link_options(dwell_vision INTERFACE LINKER:--exclude-libs,libyaml.a)
