dwell_test(platform dwell_platform)
