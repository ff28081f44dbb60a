find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(EXTENDER_LIBRARIES QUIET IMPORTED_TARGET cpp-httplib openssl yaml-cpp)
endif()
if(NOT EXTENDER_LIBRARIES_FOUND)
  message(STATUS "Skipping the scheduler extender example. It needs pkg-config, cpp-httplib, OpenSSL and yaml-cpp: "
                 "install pkg-config libcpp-httplib-dev libssl-dev libyaml-cpp-dev (Debian, Ubuntu).")
  return()
endif()
find_package(Threads REQUIRED)

gpualloc_program(example_extender allocator.cpp api.cpp controller.cpp credentials.cpp main.cpp metrics.cpp)
target_link_libraries(example_extender PRIVATE PkgConfig::EXTENDER_LIBRARIES Threads::Threads)
