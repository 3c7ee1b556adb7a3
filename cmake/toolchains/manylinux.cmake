# conda-forge's g++ and glibc 2.28, as scripts/wheels.sh installs them in DWELL_TOOLCHAIN, for the
# processor DWELL_MACHINE. Both come from the environment, which reaches the fetched projects too.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR $ENV{DWELL_MACHINE})
set(triple ${CMAKE_SYSTEM_PROCESSOR}-conda-linux-gnu)
set(CMAKE_C_COMPILER $ENV{DWELL_TOOLCHAIN}/bin/${triple}-gcc)
set(CMAKE_CXX_COMPILER $ENV{DWELL_TOOLCHAIN}/bin/${triple}-g++)
set(CMAKE_ASM_NASM_COMPILER $ENV{DWELL_TOOLCHAIN}/bin/nasm)
set(CMAKE_FIND_ROOT_PATH $ENV{DWELL_TOOLCHAIN}/${triple}/sysroot)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)

# manylinux_2_28 promises only GCC 8's libstdc++, so each binary has a private copy of this one. What
# a process must have once is left out of the copy, and comes from the system's: the exceptions in
# flight, and operators new and delete, which a program may replace.
set(private_library $ENV{DWELL_TOOLCHAIN}/${triple}/libstdc++-private.a)
if(NOT EXISTS ${private_library})
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libstdc++.a OUTPUT_VARIABLE whole
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(ar $ENV{DWELL_TOOLCHAIN}/bin/${triple}-ar)
  execute_process(COMMAND ${ar} t ${whole} OUTPUT_VARIABLE members COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "(eh_globals|new_op[a-z]*|del_op[a-z]*)\\.o" shared "${members}")
  file(COPY_FILE ${whole} ${private_library}.part)
  execute_process(COMMAND ${ar} ds ${private_library}.part ${shared} COMMAND_ERROR_IS_FATAL ANY)
  file(RENAME ${private_library}.part ${private_library})
endif()
set(CMAKE_CXX_STANDARD_LIBRARIES_INIT
    "${private_library} -Wl,--exclude-libs,libstdc++-private.a,--gc-sections")
