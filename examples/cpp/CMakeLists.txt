cmake_minimum_required(VERSION 3.22)
project(bytes_by_protocol CXX)

find_package(tq REQUIRED)
add_executable(bytes_by_protocol bytes_by_protocol.cc)
target_link_libraries(bytes_by_protocol PRIVATE tq::tq)
