# Sanitizers would double the time that these take to compile, over code that the tests already run under them.
add_compile_options(-fno-sanitize=all)

# Each file here is one program, example_<name>, which the tests run. A folder with a CMakeLists.txt builds itself.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  gpualloc_program(example_${name} ${source})
  add_test(NAME example_${name} COMMAND example_${name})
endforeach()
set_tests_properties(example_answers PROPERTIES WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} PASS_REGULAR_EXPRESSION
  "train-big-0: does not fit now.*nearest: gpu-a100-1.*batch-: 9 more fit.*\n0 problems")

file(GLOB projects CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(project ${projects})
  cmake_path(GET project PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
