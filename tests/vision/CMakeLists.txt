dwell_test(vision dwell::dwell)
# The one vector target that the sanitizer sees into. test_frames.py covers the others.
set_tests_properties(vision PROPERTIES ENVIRONMENT DWELL_MAX_ISA=portable)
