# cmake -B build/cmake -DTRACE=fileio-trace.ini && cmake --build build/cmake
cmake_minimum_required(VERSION 3.21)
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
  set_property(TARGET fileio PROPERTY C_LINKER_LAUNCHER "${TLD}" -C "${config}" --)
  set_property(TARGET fileio APPEND PROPERTY LINK_DEPENDS "${config}")
endif()
