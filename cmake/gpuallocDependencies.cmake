# Finds what the headers need, for the source tree and the installed package alike.
# Sets gpualloc_DEPENDENCIES to their targets, and gpualloc_MISSING to advice if one is not there.
set(gpualloc_DEPENDENCIES Boost::headers)
set(gpualloc_MISSING "")

if(NOT TARGET Boost::headers)
  find_package(Boost 1.81 CONFIG QUIET)
endif()
if(NOT TARGET Boost::headers)
  string(APPEND gpualloc_MISSING
         "gpualloc needs the headers of Boost 1.81 or later. Install libboost1.81-dev (Debian 12), libboost-dev "
         "(Debian 13, Ubuntu 24.04), boost-devel (Fedora) or boost (Homebrew, vcpkg), or set Boost_ROOT.\n")
endif()

if(NOT DEFINED GPUALLOC_WITH_JSON OR GPUALLOC_WITH_JSON)
  list(APPEND gpualloc_DEPENDENCIES nlohmann_json::nlohmann_json)
  if(NOT TARGET nlohmann_json::nlohmann_json)
    find_package(nlohmann_json 3.11 CONFIG QUIET)
  endif()
  if(NOT TARGET nlohmann_json::nlohmann_json)
    string(APPEND gpualloc_MISSING
           "gpualloc needs nlohmann/json 3.11 or later. Install nlohmann-json3-dev (Debian, Ubuntu), json-devel "
           "(Fedora) or nlohmann-json (Homebrew, vcpkg), or set nlohmann_json_ROOT. To use only the allocators on "
           "your own structs, set GPUALLOC_WITH_JSON to OFF.\n")
  endif()
endif()
