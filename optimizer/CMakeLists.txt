tq_folder(optimizer)
