find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m pybind11 --cmakedir OUTPUT_VARIABLE hint OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(pybind11 3.0.2 CONFIG REQUIRED HINTS ${hint})

# Optimising is most of the time that an install takes, so only what loads, places and simulates gets all of it. Those
# objects are linked first, and their copies of the inline functions serve the rest too.
set(hot cluster hami json kube listing packing)
list(TRANSFORM hot REPLACE "(.+)" "${CMAKE_CURRENT_SOURCE_DIR}/src/\\1.cpp")
file(GLOB rest CONFIGURE_DEPENDS src/*.cpp)
list(REMOVE_ITEM rest ${hot})

add_library(core_rest OBJECT ${rest})
set_target_properties(core_rest PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
target_compile_options(core_rest PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_libraries(core_rest PRIVATE gpualloc::compiled pybind11::module)

pybind11_add_module(_core NO_EXTRAS ${hot})
target_link_libraries(_core PRIVATE gpualloc::compiled core_rest)
# For daemon threads at exit: see src/process.cpp. Only on Linux does ending a thread run its destructors.
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  set_source_files_properties(src/process.cpp PROPERTIES COMPILE_DEFINITIONS GPUALLOC_WRAPS_RUNTIME)
  target_link_options(_core PRIVATE LINKER:--wrap=__gxx_personality_v0,--wrap=__cxa_atexit)
endif()
install(TARGETS _core LIBRARY DESTINATION gpualloc)

# Much of the rest goes into parsing the same headers, so a build from scratch joins the files into two units.
if(NOT CMAKE_BUILD_TYPE STREQUAL "Debug")
  set_target_properties(_core core_rest PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()
