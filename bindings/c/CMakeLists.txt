# libgpualloc.a and libgpualloc.so, each with all of gpualloc::compiled in it and no symbol but its own to be seen.
# The files are joined, since nearly all of the time goes into the headers that they share.
add_library(gpualloc_c_objects OBJECT src/boundary.cpp src/allocators.cpp src/followers.cpp src/cluster.cpp)
target_link_libraries(gpualloc_c_objects PRIVATE gpualloc::compiled)
target_include_directories(gpualloc_c_objects PRIVATE include)
set_target_properties(gpualloc_c_objects PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                                                    UNITY_BUILD ON)
if(GPUALLOC_BUILD_TESTS)
  target_compile_options(gpualloc_c_objects PRIVATE ${GPUALLOC_WARNINGS})
endif()

# One object, whose C++ symbols are local: a program that also uses the headers, of any version, keeps its own.
# objcopy makes GCC's unique symbols local only once they are weak.
add_custom_command(
  OUTPUT gpualloc.o
  COMMAND ${CMAKE_LINKER} -r --force-group-allocation -o gpualloc.o $<TARGET_OBJECTS:gpualloc_c_objects>
          $<TARGET_FILE:gpualloc_compiled>
  COMMAND ${CMAKE_OBJCOPY} --wildcard --weaken-symbol=_Z* gpualloc.o
  COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=gpualloc_* gpualloc.o
  DEPENDS gpualloc_c_objects $<TARGET_OBJECTS:gpualloc_c_objects> gpualloc_compiled
  COMMAND_EXPAND_LISTS VERBATIM)
add_library(gpualloc_c_static STATIC ${CMAKE_CURRENT_BINARY_DIR}/gpualloc.o)
add_library(gpualloc_c_shared SHARED $<TARGET_OBJECTS:gpualloc_c_objects>)
target_link_libraries(gpualloc_c_shared PRIVATE gpualloc::compiled)
target_link_options(gpualloc_c_shared PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(gpualloc_c_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
set_target_properties(gpualloc_c_static gpualloc_c_shared PROPERTIES OUTPUT_NAME gpualloc LINKER_LANGUAGE CXX
                      INTERFACE_INCLUDE_DIRECTORIES ${CMAKE_CURRENT_SOURCE_DIR}/include)
add_custom_target(gpualloc_c DEPENDS gpualloc_c_static gpualloc_c_shared)

# The paths start from the file's own, so that they hold for any `cmake --install --prefix`.
file(RELATIVE_PATH pc_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
string(REGEX REPLACE "/$" "" pc_prefix ${pc_prefix})
file(RELATIVE_PATH pc_libdir ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH pc_includedir ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
function(gpualloc_pkg_config pc_name pc_libs)
  configure_file(gpualloc.pc.in ${pc_name}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${pc_name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT c)
endfunction()
gpualloc_pkg_config(gpualloc [[-L${libdir} -lgpualloc]])
gpualloc_pkg_config(gpualloc-static [[${libdir}/libgpualloc.a -lstdc++ -lm -pthread]])
install(TARGETS gpualloc_c_static gpualloc_c_shared COMPONENT c)
install(FILES include/gpualloc.h TYPE INCLUDE COMPONENT c)
