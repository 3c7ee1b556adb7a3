find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module
             ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE
                COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)
# pip puts nanobind in a new folder for each build. Behind a link, a compiler cache still knows it.
file(CREATE_LINK ${NB_DIR} ${PROJECT_BINARY_DIR}/nanobind-sources SYMBOLIC)
set(NB_DIR ${PROJECT_BINARY_DIR}/nanobind-sources)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
# nanobind keeps to the stable ABI where the wheel's tag asks for it: from Python 3.12 on.
nanobind_add_module(dwell_python STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
compile_schema(dwell_python src/tflite_tables.fbs .)
target_link_libraries(dwell_python PRIVATE dwell_shared)
# A static C++ library's symbols stay private, so they cannot meet those of another extension.
target_link_options(dwell_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(dwell_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY dwell)
get_target_property(runtime dwell_python LINK_LIBRARIES)
list(FILTER runtime INCLUDE REGEX "^nanobind")
target_compile_options(${runtime} PRIVATE -w)

# With these copies, this folder of the build tree can go on PYTHONPATH.
file(GLOB_RECURSE package CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
     dwell/*.py dwell/*.pyi dwell/py.typed dwell/*.egg-info)
foreach(file ${package})
  configure_file(${file} ${file} COPYONLY)
endforeach()
