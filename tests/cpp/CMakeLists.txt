find_package(doctest 2.4 CONFIG QUIET)
if(NOT doctest_FOUND)
  message(FATAL_ERROR "The tests need doctest. `make test` fetches it; or install doctest-dev (Debian, Ubuntu).")
endif()
find_package(Threads REQUIRED)

set(vectors_source ${PROJECT_SOURCE_DIR}/tests/vectors)
file(GLOB_RECURSE vectors RELATIVE ${vectors_source} CONFIGURE_DEPENDS ${vectors_source}/*.gz)
list(FILTER vectors EXCLUDE REGEX "^(dra|scheduling)/")
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/vectors/placement)
foreach(packed ${vectors})
  string(REGEX REPLACE "\\.gz$" "" plain ${packed})
  execute_process(COMMAND gzip -dc ${vectors_source}/${packed} OUTPUT_FILE ${PROJECT_BINARY_DIR}/vectors/${plain}
                  COMMAND_ERROR_IS_FATAL ANY)
endforeach()

add_library(test_main OBJECT support/main.cpp)
target_link_libraries(test_main PUBLIC gpualloc::gpualloc doctest::doctest Threads::Threads)
target_include_directories(test_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS DOCTEST_CONFIG_USE_STD_HEADERS)
set_source_files_properties(support/main.cpp PROPERTIES COMPILE_DEFINITIONS
  "GPUALLOC_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";GPUALLOC_VECTORS_DIR=\"${PROJECT_BINARY_DIR}/vectors\"")

# Each folder is one program, test_<folder>.
file(GLOB sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS */*.cpp)
list(TRANSFORM sources REPLACE "/.*" "" OUTPUT_VARIABLE folders)
list(REMOVE_DUPLICATES folders)
list(REMOVE_ITEM folders support)
add_custom_target(tests)
foreach(folder ${folders})
  set(own ${sources})
  list(FILTER own INCLUDE REGEX "^${folder}/")
  gpualloc_program(test_${folder} ${own})
  target_link_libraries(test_${folder} PRIVATE test_main)
  add_test(NAME ${folder} COMMAND test_${folder})
  add_dependencies(tests test_${folder})
endforeach()

gpualloc_program(test_pinned pinned.cpp)
add_test(NAME pinned COMMAND test_pinned)
add_dependencies(tests test_pinned)

# The one program that is header-only: every header goes into two translation units that are linked together, and one
# of them makes every documented call. It is the whole library once more, so it has no sanitizers, nor RTTI, and is no
# part of the target `tests`.
set(include_dir ${PROJECT_SOURCE_DIR}/include)
file(GLOB_RECURSE headers RELATIVE ${include_dir} CONFIGURE_DEPENDS ${include_dir}/*.hpp)
list(TRANSFORM headers REPLACE "(.+)" "#include <\\1>\n" OUTPUT_VARIABLE lines)
string(JOIN "" forwards ${lines})
list(REVERSE lines)
string(JOIN "" backwards ${lines})
file(CONFIGURE OUTPUT forwards.cpp CONTENT "${forwards}#include \"${CMAKE_CURRENT_SOURCE_DIR}/pinned.cpp\"\n")
file(CONFIGURE OUTPUT backwards.cpp CONTENT "${backwards}")
add_executable(test_two_units ${CMAKE_CURRENT_BINARY_DIR}/forwards.cpp ${CMAKE_CURRENT_BINARY_DIR}/backwards.cpp)
target_link_libraries(test_two_units PRIVATE gpualloc::gpualloc)
target_compile_options(test_two_units PRIVATE ${GPUALLOC_WARNINGS} -O0 -fno-sanitize=all -fno-rtti)
add_test(NAME two_units COMMAND test_two_units)

# Every public header compiles alone. It is slow, so it is a target of its own, and those that read JSON share that
# library precompiled.
list(FILTER headers EXCLUDE REGEX "/detail/")
foreach(header ${headers})
  file(CONFIGURE OUTPUT alone/${header}.cpp CONTENT "#include <${header}>\n")
  list(APPEND alone ${CMAKE_CURRENT_BINARY_DIR}/alone/${header}.cpp)
endforeach()
add_library(headers_alone OBJECT EXCLUDE_FROM_ALL ${alone})
target_link_libraries(headers_alone PRIVATE gpualloc::compiled)
target_compile_options(headers_alone PRIVATE ${GPUALLOC_WARNINGS} -O0 -fno-sanitize=all)
target_precompile_headers(headers_alone PRIVATE <nlohmann/json.hpp> <boost/container/flat_map.hpp> <chrono>
                          <boost/container/small_vector.hpp> <boost/container_hash/hash.hpp>)
list(FILTER alone INCLUDE REGEX "/alone/gpualloc/(core|ports|indices|ip|devices|placement)[/.]")
set_source_files_properties(${alone} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
set_target_properties(headers_alone test_two_units PROPERTIES UNITY_BUILD OFF)
