file(GLOB targets CONFIGURE_DEPENDS targets/*.cpp)

if(GPUALLOC_BUILD_FUZZER)
  gpualloc_program(fuzz ${targets} hami_config.cpp libfuzzer.cpp)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
  target_compile_options(gpualloc_compiled PRIVATE -fsanitize=fuzzer-no-link)
  # The mutator is not under test, so what it covers must not count.
  set_source_files_properties(${targets} hami_config.cpp PROPERTIES COMPILE_OPTIONS -fsanitize=fuzzer-no-link)
  set_source_files_properties(libfuzzer.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
  return()
endif()

# Any compiler builds the targets and runs their seeds. They share most of their headers, so they are one unit.
gpualloc_program(fuzz_replay ${targets} hami_config.cpp replay.cpp)
add_library(fuzz_entry_points OBJECT EXCLUDE_FROM_ALL libfuzzer.cpp)  # For clang-tidy.
target_link_libraries(fuzz_entry_points PRIVATE gpualloc::compiled)
set_target_properties(fuzz_replay PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(fuzz_replay PRIVATE -O0 -fno-sanitize=all)
add_test(NAME fuzz_seeds COMMAND fuzz_replay ${CMAKE_CURRENT_SOURCE_DIR}/seeds)
