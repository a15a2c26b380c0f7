tq_folder(executor)
