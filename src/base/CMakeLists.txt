dwell_layer(base)
