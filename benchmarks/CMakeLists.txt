find_package(benchmark CONFIG QUIET)
if(NOT benchmark_FOUND)
  message(WARNING "Google Benchmark is not installed (libbenchmark-dev on Debian and Ubuntu): downloading it.")
  include(FetchContent)
  set(BENCHMARK_ENABLE_TESTING OFF)
  set(BENCHMARK_ENABLE_INSTALL OFF)
  FetchContent_Declare(benchmark GIT_REPOSITORY https://github.com/google/benchmark.git GIT_TAG v1.9.4 GIT_SHALLOW ON)
  FetchContent_MakeAvailable(benchmark)
endif()

# Each file is one program, bench_<name>.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  gpualloc_program(bench_${name} ${source})
  target_link_libraries(bench_${name} PRIVATE benchmark::benchmark_main)
endforeach()

# CRoaring is a further peer where it is installed (libroaring-dev on Debian and Ubuntu).
find_library(ROARING_LIBRARY roaring)
if(ROARING_LIBRARY)
  target_link_libraries(bench_ports PRIVATE ${ROARING_LIBRARY})
  target_compile_definitions(bench_ports PRIVATE GPUALLOC_LINKS_ROARING)
endif()
