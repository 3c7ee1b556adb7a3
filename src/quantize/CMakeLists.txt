dwell_layer(quantize dwell_inspect)
