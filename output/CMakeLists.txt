tq_folder(output)
