dwell_layer(runtime dwell_formats dwell_passes dwell_cpu dwell_gpu)
