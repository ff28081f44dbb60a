find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m pybind11 --cmakedir OUTPUT_VARIABLE hint OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(pybind11 3.0.2 CONFIG REQUIRED HINTS ${hint})

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
pybind11_add_module(_core NO_EXTRAS ${sources})
target_link_libraries(_core PRIVATE gpualloc::gpualloc)
install(TARGETS _core LIBRARY DESTINATION gpualloc)

# Most of the time goes into parsing the same headers, so a build from scratch joins the files into a few units.
if(NOT CMAKE_BUILD_TYPE STREQUAL "Debug")
  set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 10)
endif()
