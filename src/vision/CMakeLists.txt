dwell_layer(vision dwell_inspect)
target_link_libraries(dwell_vision PRIVATE library::yaml)
compile_per_target(vision)
