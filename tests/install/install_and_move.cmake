# Installs BUILD under SCRATCH, moves it to PREFIX, and checks that nothing in it points back.
file(REMOVE_RECURSE "${SCRATCH}")
execute_process(COMMAND "${CMAKE_COMMAND}" --install "${BUILD}" --prefix "${SCRATCH}/first" OUTPUT_QUIET
                COMMAND_ERROR_IS_FATAL ANY)
file(RENAME "${SCRATCH}/first" "${PREFIX}")

# The build tree and its dependencies still exist here, so a leak would work now and break on another machine.
file(GLOB_RECURSE packages "${PREFIX}/*.cmake")
foreach(package IN LISTS packages)
  file(STRINGS "${package}" leaks REGEX "[\";]/[A-Za-z]")
  if(leaks)
    message(FATAL_ERROR "${package} holds an absolute path: ${leaks}")
  endif()
endforeach()

file(GLOB_RECURSE libraries "${PREFIX}/*.so*")
foreach(library IN LISTS libraries)
  file(READ_ELF "${library}" RPATH rpath RUNPATH runpath)
  if(";${rpath};${runpath}" MATCHES ";/")
    message(FATAL_ERROR "${library} has an absolute run path: ${rpath}${runpath}")
  endif()
  if(library MATCHES "/lib(stdc\\+\\+|gcc_s|gomp)\\.so[.0-9]*$")
    message(FATAL_ERROR "${library} would replace the system's runtime in users' programs")
  endif()
endforeach()
