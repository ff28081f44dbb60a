find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m pybind11 --cmakedir OUTPUT_VARIABLE hint OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(pybind11 3.0.2 CONFIG REQUIRED HINTS ${hint})

# core_part(<name> <optimisation> <precompiled header> <unit>...): some of the module, with what they share parsed once.
function(core_part name optimisation header)
  add_library(${name} OBJECT ${ARGN})
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
  target_compile_definitions(${name} PRIVATE GPUALLOC_SEPARATE_COMPILATION)
  target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:${optimisation}>)
  target_link_libraries(${name} PRIVATE gpualloc::gpualloc pybind11::module)
  target_precompile_headers(${name} PRIVATE ${header})
  if(NOT CMAKE_BUILD_TYPE STREQUAL "Debug")
    set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  endif()
endfunction()

# units(<variable> <folder> <name>...)
function(units variable folder)
  list(TRANSFORM ARGN REPLACE "(.+)" "${folder}/\\1.cpp")
  set(${variable} ${ARGN} PARENT_SCOPE)
endfunction()

# What loads, judges, places and simulates is hot. Optimising the rest as far would add a minute to every install. The
# hot objects are linked first, so their copies of the inline functions serve both.
set(library ${PROJECT_SOURCE_DIR}/src)
set(bindings ${CMAKE_CURRENT_SOURCE_DIR}/src)
units(hot_library ${library} answers cluster dra_search extender kube simulate stream vendors)
units(hot_bindings ${bindings} cluster hami json kube listing packing)
file(GLOB cold_library CONFIGURE_DEPENDS ${library}/*.cpp)
file(GLOB cold_bindings CONFIGURE_DEPENDS ${bindings}/*.cpp)
list(REMOVE_ITEM cold_library ${hot_library})
list(REMOVE_ITEM cold_bindings ${hot_bindings})
core_part(core_hot -O2 <gpualloc/cluster.hpp> ${hot_library} ${hot_bindings})
core_part(core_cold -O1 <gpualloc/kube.hpp> ${cold_library} ${cold_bindings})

# Each binding is small beside pybind11's templates, so a build from scratch joins them, in units of under 1.5 GB.
units(operators ${bindings} dpf planning plans tensor_fusion tensor_fusion_pools)
set_source_files_properties(${hot_bindings} PROPERTIES UNITY_GROUP hot)
set_source_files_properties(${cold_bindings} PROPERTIES UNITY_GROUP allocators)
set_source_files_properties(${operators} PROPERTIES UNITY_GROUP operators)
units(small ${library} dra_cel dra_regex)
set_source_files_properties(${small} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)

# The docstrings are written once, in the stubs.
file(GLOB_RECURSE stubs CONFIGURE_DEPENDS gpualloc/*.pyi)
set(table ${CMAKE_CURRENT_BINARY_DIR}/docstrings.inc)
add_custom_command(OUTPUT ${table} DEPENDS docstrings.py ${stubs} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
                   COMMAND ${Python_EXECUTABLE} docstrings.py gpualloc ${table})
add_custom_target(docstrings DEPENDS ${table})
add_dependencies(core_cold docstrings)
target_include_directories(core_cold PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

pybind11_add_module(_core NO_EXTRAS $<TARGET_OBJECTS:core_hot> $<TARGET_OBJECTS:core_cold>)
# For daemon threads at exit: see src/process.cpp. Only on Linux does ending a thread run its destructors.
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  set_source_files_properties(src/process.cpp PROPERTIES COMPILE_DEFINITIONS GPUALLOC_WRAPS_RUNTIME)
  target_link_options(_core PRIVATE LINKER:--wrap=__gxx_personality_v0,--wrap=__cxa_atexit)
endif()
install(TARGETS _core LIBRARY DESTINATION gpualloc)
