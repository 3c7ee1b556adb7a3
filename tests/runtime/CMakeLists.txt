dwell_test(runtime dwell::dwell)
set_property(SOURCE operators_page_test.cpp PROPERTY COMPILE_DEFINITIONS
             PAGE="${PROJECT_SOURCE_DIR}/docs/operators.md"
             FRESH_PAGE="${CMAKE_CURRENT_BINARY_DIR}/operators.md")
