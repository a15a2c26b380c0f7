tq_folder(connections)
