dwell_layer(gpu dwell_plan library::OpenCL)
target_include_directories(dwell_gpu SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

# Each file under cl/ becomes a row {name, text} of a table in code/source.cpp.
file(GLOB templates CONFIGURE_DEPENDS cl/*.cl)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${templates})
foreach(template ${templates})
  cmake_path(GET template STEM name)
  file(READ ${template} text)
  string(APPEND rows "{\"${name}\", R\"cl(${text})cl\"},\n")
endforeach()
file(CONFIGURE OUTPUT templates.inc CONTENT "@rows@" @ONLY)

# OpenCL's header asks for MinGW's <intrin.h>, which it can do without, and Clang cannot compile.
target_compile_definitions(dwell_gpu PRIVATE $<$<PLATFORM_ID:Windows>:__INTRIN_H_>)
