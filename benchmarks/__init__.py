"""Granary's benchmarks. Each module here is one, and `benchmarks/run NAME` starts it.

engines/    Granary and the peers that it is compared with, behind one interface
models/     The models: the zoo, published ones and synthetic ones
harness/    Common options, running and timing commands, and printing tables
programs/   The C++ programs that some benchmarks start

Each of these folders imports only from those below it. To add a benchmark, write a module here and
add its row to the table in benchmarks/run.
"""
