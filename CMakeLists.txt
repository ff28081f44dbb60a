cmake_minimum_required(VERSION 3.22)
project(gpualloc VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Host ports, ring indices, IP blocks and accelerator shares for Kubernetes controllers")

option(GPUALLOC_WITH_JSON "Depend on nlohmann/json, which the headers that read Kubernetes objects need" ON)
option(GPUALLOC_INSTALL "Install the headers and the CMake package" ${PROJECT_IS_TOP_LEVEL})
option(GPUALLOC_BUILD_TESTS "Build the tests and the examples" OFF)
option(GPUALLOC_BUILD_BENCHMARKS "Build the benchmarks" OFF)

add_library(gpualloc INTERFACE)
add_library(gpualloc::gpualloc ALIAS gpualloc)
include(GNUInstallDirs)
if(SKBUILD)
  set(CMAKE_INSTALL_INCLUDEDIR gpualloc/include)
  set(CMAKE_INSTALL_DATADIR gpualloc/share)
endif()
target_compile_features(gpualloc INTERFACE cxx_std_20)
target_include_directories(gpualloc INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                              $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/development.cmake)
endif()

include(cmake/gpuallocDependencies.cmake)
if(gpualloc_MISSING)
  message(FATAL_ERROR "${gpualloc_MISSING}")
endif()
# An installed package finds its dependencies again, where it is used.
target_link_libraries(gpualloc INTERFACE "$<BUILD_INTERFACE:${gpualloc_DEPENDENCIES}>")

if(GPUALLOC_INSTALL)
  include(CMakePackageConfigHelpers)
  set(package_dir ${CMAKE_INSTALL_DATADIR}/cmake/gpualloc)
  write_basic_package_version_file(gpuallocConfigVersion.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
  install(DIRECTORY include/gpualloc DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(TARGETS gpualloc EXPORT gpuallocTargets)
  install(EXPORT gpuallocTargets NAMESPACE gpualloc:: DESTINATION ${package_dir})
  install(FILES cmake/gpuallocConfig.cmake cmake/gpuallocDependencies.cmake
                ${PROJECT_BINARY_DIR}/gpuallocConfigVersion.cmake DESTINATION ${package_dir})
endif()

if(SKBUILD OR GPUALLOC_BUILD_PYTHON)
  add_subdirectory(bindings/python)
endif()
if(GPUALLOC_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
  add_subdirectory(examples)
endif()
if(GPUALLOC_BUILD_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
