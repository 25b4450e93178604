# cmake -B build/cmake -DTRACE=fileio-trace.ini && cmake --build build/cmake
cmake_minimum_required(VERSION 3.19)
project(fileio C)

if(NOT LITTLEFS)
  execute_process(COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/find-littlefs"
    OUTPUT_VARIABLE LITTLEFS OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endif()

add_executable(fileio main.c ramdisk.c "${LITTLEFS}/lfs.c" "${LITTLEFS}/lfs_util.c")
target_include_directories(fileio PRIVATE "${LITTLEFS}")
# tld reads signatures from the debug information.
target_compile_options(fileio PRIVATE -g)

# Tracing changes only the link.
if(TRACE)
  find_program(TLD tld REQUIRED)
  get_filename_component(config "${TRACE}" ABSOLUTE)
  string(REPLACE "<CMAKE_C_COMPILER>" "\"${TLD}\" -C \"${config}\" -c <CMAKE_C_COMPILER> --"
    CMAKE_C_LINK_EXECUTABLE "${CMAKE_C_LINK_EXECUTABLE}")
  set_property(TARGET fileio APPEND PROPERTY LINK_DEPENDS "${config}")
endif()
