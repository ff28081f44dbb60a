# In C, which also shows that the header is C99. It is linked as C++, and so with the preset's sanitizers.
add_executable(test_c interface.c)
set_target_properties(test_c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF LINKER_LANGUAGE CXX UNITY_BUILD OFF)
target_compile_options(test_c PRIVATE ${GPUALLOC_WARNINGS})
target_link_libraries(test_c PRIVATE gpualloc_c_static)
add_test(NAME c COMMAND test_c)
add_dependencies(tests test_c)
