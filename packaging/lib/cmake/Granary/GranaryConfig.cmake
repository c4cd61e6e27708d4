# find_package(Granary) gives the program Granary::granary, and this function:
#
#   granary_add_model(NAME MODEL file [DATA file...] [DIMS name=extent...] [TARGET target]
#                     [STATE inputs=outputs...] [LAST_POSITION output...]
#                     [RECORDS file] [EMBED_WEIGHTS] [FLAGS flag...])
#
# It makes the library NAME, whose header is "NAME.h", and whose property GRANARY_WEIGHTS is the path
# of NAME.weights.

if(CMAKE_VERSION VERSION_LESS 3.20)
  message(FATAL_ERROR "Granary needs CMake 3.20 or later")
endif()
# CMake then translates a depfile for each generator. This holds only within this file.
cmake_policy(SET CMP0116 NEW)
include(CMakeFindDependencyMacro)
find_dependency(Threads)

if(NOT TARGET Granary::granary)
  get_filename_component(_granary_program "${CMAKE_CURRENT_LIST_DIR}/../../../bin/granary" ABSOLUTE)
  add_executable(Granary::granary IMPORTED)
  set_target_properties(Granary::granary PROPERTIES IMPORTED_LOCATION "${_granary_program}")
  unset(_granary_program)
endif()

function(granary_add_model name)
  cmake_parse_arguments(PARSE_ARGV 1 given "EMBED_WEIGHTS" "MODEL;TARGET;RECORDS"
                        "DATA;DIMS;STATE;LAST_POSITION;FLAGS")
  if(NOT DEFINED given_MODEL OR DEFINED given_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "granary_add_model(${name}) needs a MODEL, and takes only its keywords")
  endif()

  # Never `native`: the program may run on another machine than the one that builds it.
  if(DEFINED given_TARGET)
    set(target "${given_TARGET}")
  elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    set(target aarch64)
  else()
    set(target x86-64-v3)
  endif()

  set(flags ${given_DIMS})
  list(TRANSFORM flags PREPEND "--dim=")
  foreach(file IN LISTS given_DATA)
    list(APPEND flags "--data=${file}")
  endforeach()
  foreach(patterns IN LISTS given_STATE)
    list(APPEND flags "--state=${patterns}")
  endforeach()
  foreach(output IN LISTS given_LAST_POSITION)
    list(APPEND flags "--last-position=${output}")
  endforeach()
  if(DEFINED given_RECORDS)
    list(APPEND flags "--records=${given_RECORDS}")
  endif()
  if(given_EMBED_WEIGHTS)
    list(APPEND flags --embed-weights)
  endif()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}.granary")
  set(outputs "${name}.h" "lib${name}.a" "lib${name}.so" "${name}.weights" "${name}.json")
  list(TRANSFORM outputs PREPEND "${folder}/")
  add_custom_command(
    OUTPUT ${outputs}
    COMMAND Granary::granary compile "${given_MODEL}" --name "${name}" --output "${folder}"
            --target "${target}" --depfile "${folder}/${name}.d" ${flags} ${given_FLAGS}
    DEPFILE "${folder}/${name}.d"
    DEPENDS "$<TARGET_FILE:Granary::granary>" "${given_MODEL}" ${given_DATA} ${given_RECORDS}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Compiling the model ${name}"
    VERBATIM)

  add_library("${name}" INTERFACE ${outputs})
  target_include_directories("${name}" INTERFACE "${folder}")
  target_link_libraries("${name}" INTERFACE "${folder}/lib${name}.a" m Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties("${name}" PROPERTIES GRANARY_WEIGHTS "${folder}/${name}.weights")
endfunction()
