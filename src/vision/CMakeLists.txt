dwell_layer(vision dwell_cpu)
compile_per_target(vision)
