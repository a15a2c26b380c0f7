tq_folder(types)
