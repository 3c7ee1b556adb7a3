dwell_layer(inspect dwell_runtime)
