# For building gpualloc's own programs. A project that only uses the headers never reads this file.
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

find_program(GPUALLOC_CCACHE ccache)
if(GPUALLOC_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${GPUALLOC_CCACHE})
endif()

# Boost, nlohmann/json and doctest come from the system if it has them, else from the Python package pgm-build-deps.
# That package puts itself first by setting <name>_ROOT; it is moved to the end of the search.
if(SKBUILD OR Python_EXECUTABLE)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
  execute_process(COMMAND ${Python_EXECUTABLE} -c "import pgm_build_deps as p; print(list(p.__path__)[0], end='')"
                  OUTPUT_VARIABLE fallback ERROR_QUIET)
  if(fallback)
    list(APPEND CMAKE_SYSTEM_PREFIX_PATH ${fallback}/boost ${fallback}/nlohmann_json ${fallback}/doctest)
    foreach(root Boost_ROOT BOOST_ROOT nlohmann_json_ROOT NLOHMANN_JSON_ROOT)
      if("${${root}}" MATCHES "pgm_build_deps")
        unset(${root} CACHE)
      endif()
    endforeach()
  endif()
endif()

set(GPUALLOC_WARNINGS -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror)

# Sets up gpualloc::compiled for the programs of this repository.
function(gpualloc_develop_compiled)
  # The C library must not export these symbols, and a new compiler's warning must not stop its install.
  set_target_properties(gpualloc_compiled PROPERTIES CXX_VISIBILITY_PRESET hidden)
  if(GPUALLOC_BUILD_TESTS)
    target_compile_options(gpualloc_compiled PRIVATE ${GPUALLOC_WARNINGS})
  endif()
endfunction()

# gpualloc_program(<name> <source>...): an executable on the compiled library, with every warning an error.
function(gpualloc_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE gpualloc::compiled)
  target_compile_options(${name} PRIVATE ${GPUALLOC_WARNINGS})
endfunction()
