"""How much accuracy and speed `dwell.quantize` gives pretrained models, beside other quantizers."""
