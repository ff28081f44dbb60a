# On its own, as the Dockerfile builds it: cmake -S examples/extender -B FOLDER
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  cmake_minimum_required(VERSION 3.22)
  project(example_extender LANGUAGES CXX)
  add_subdirectory(../.. gpualloc)
  set(needed REQUIRED)
endif()

find_package(PkgConfig QUIET ${needed})
if(PkgConfig_FOUND)
  pkg_check_modules(EXTENDER_LIBRARIES QUIET ${needed} IMPORTED_TARGET cpp-httplib openssl yaml-cpp)
endif()
if(NOT EXTENDER_LIBRARIES_FOUND)
  message(STATUS "Skipping the scheduler extender example. It needs pkg-config, cpp-httplib, OpenSSL and yaml-cpp: "
                 "install pkg-config libcpp-httplib-dev libssl-dev libyaml-cpp-dev (Debian, Ubuntu).")
  return()
endif()
find_package(Threads REQUIRED)

add_executable(example_extender allocator.cpp api.cpp controller.cpp credentials.cpp events.cpp files.cpp main.cpp
                                metrics.cpp options.cpp routes.cpp tls.cpp)
target_compile_options(example_extender PRIVATE ${GPUALLOC_WARNINGS})
target_link_libraries(example_extender PRIVATE gpualloc::compiled PkgConfig::EXTENDER_LIBRARIES Threads::Threads)
