dwell_layer(graph dwell_platform)
