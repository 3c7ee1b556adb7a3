dwell_test(vision dwell::dwell)
