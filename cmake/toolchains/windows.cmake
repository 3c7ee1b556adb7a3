# Cross-builds for x86-64 Windows, with Clang over MinGW-w64's headers and libraries. g++ will not
# do: there it spills AVX registers to places that it has not aligned.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(triple x86_64-w64-mingw32)
set(CMAKE_C_COMPILER clang-22)
set(CMAKE_C_COMPILER_TARGET ${triple})
set(CMAKE_CXX_COMPILER clang++-22)
set(CMAKE_CXX_COMPILER_TARGET ${triple})
set(CMAKE_RC_COMPILER ${triple}-windres)

# Debian has a second libstdc++ without threads, which Clang would prefer.
execute_process(COMMAND ${triple}-g++-posix -print-libgcc-file-name OUTPUT_VARIABLE libgcc
                COMMAND_ERROR_IS_FATAL ANY)
cmake_path(GET libgcc PARENT_PATH gcc)
set(headers ${gcc}/include/c++)
# g++ built it, and so its thread-local variables are emulated.
set(CMAKE_CXX_FLAGS_INIT
    "-stdlib++-isystem ${headers} -stdlib++-isystem ${headers}/${triple} -femulated-tls")
# Its stable_sort calls a function that it has deprecated itself.
string(APPEND CMAKE_CXX_FLAGS_INIT " -Wno-deprecated-declarations")
foreach(kind EXE SHARED)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-fuse-ld=lld -pthread -L${gcc}")
endforeach()

# These are installed beside the library.
set(DWELL_RUNTIME_LIBRARIES ${gcc}/libgcc_s_seh-1.dll ${gcc}/libstdc++-6.dll
                            /usr/${triple}/lib/libwinpthread-1.dll)

set(CMAKE_FIND_ROOT_PATH /usr/${triple})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(ENV{PKG_CONFIG_LIBDIR} /usr/${triple}/lib/pkgconfig)
