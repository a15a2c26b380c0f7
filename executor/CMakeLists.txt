tq_folder(executor)
# At -O2, GCC vectorizes only loops whose length it knows.
target_compile_options(tq_executor PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)
