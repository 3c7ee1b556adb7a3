dwell_layer(cpu dwell_plan)
compile_per_target(cpu)
