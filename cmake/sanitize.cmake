# Instruments the build for DWELL_SANITIZE. What is left out keeps the flags of the dev build, so a
# compiler cache has its objects already.
get_property(layers GLOBAL PROPERTY DWELL_LAYERS)
get_property(tests GLOBAL PROPERTY DWELL_TESTS)
list(APPEND tests dwell_test_support)

# instrument(TARGETS FLAG...)
function(instrument targets)
  foreach(target ${targets})
    target_compile_options(${target} PRIVATE ${ARGN} -g1)
  endforeach()
endfunction()

if(DWELL_SANITIZE STREQUAL address)
  # Calls in place of inline checks, and no checks of scopes, halve the time to compile.
  set(address -fsanitize=address -fno-sanitize-address-use-after-scope)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    list(APPEND address --param=asan-instrumentation-with-call-threshold=0)
  endif()
  # Left out are costly checks of pointers, whose faults AddressSanitizer sees when they are used.
  set(undefined -fsanitize=undefined,float-cast-overflow -fno-sanitize-recover=all
                -fno-sanitize=null,object-size,pointer-overflow,vptr)
  instrument("${layers};dwell_fuzz_targets" ${address} ${undefined})
  instrument(dwell_ops -O1)
  instrument("${tests}" ${address})
  set(vector_flags ${address})
  set(runtimes address,undefined)
elseif(DWELL_SANITIZE STREQUAL thread)
  # The other layers make a graph on one thread, and only read it afterwards.
  set(thread_checked_layers dwell_platform dwell_plan dwell_cpu dwell_runtime dwell_inspect
                            dwell_vision)
  instrument("${thread_checked_layers};${tests}" -fsanitize=thread)
  set(vector_flags -fsanitize=thread)
  set(runtimes thread)
else()
  message(FATAL_ERROR "DWELL_SANITIZE is '${DWELL_SANITIZE}'; use address or thread")
endif()

# All vector targets share their sources, so the plainest stands for the others.
get_property(vector_targets GLOBAL PROPERTY DWELL_VECTOR_TARGETS)
list(FILTER vector_targets INCLUDE REGEX "_(portable|neon)$")
instrument("${vector_targets}" ${vector_flags} -O1)
target_link_options(dwell_base INTERFACE -fsanitize=${runtimes})
