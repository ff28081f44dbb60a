# gpualloc_add_compiled(<folder>): defines gpualloc::compiled from the units in <folder>, for the source tree and the
# installed package alike. It is built with the flags of the project that links it, and only if one does.
function(gpualloc_add_compiled folder)
  file(GLOB units CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_library(gpualloc_compiled STATIC EXCLUDE_FROM_ALL ${units})
  add_library(gpualloc::compiled ALIAS gpualloc_compiled)
  target_link_libraries(gpualloc_compiled PUBLIC gpualloc::gpualloc)
  target_compile_definitions(gpualloc_compiled PUBLIC GPUALLOC_SEPARATE_COMPILATION)
  set_target_properties(gpualloc_compiled PROPERTIES POSITION_INDEPENDENT_CODE ON)
endfunction()
