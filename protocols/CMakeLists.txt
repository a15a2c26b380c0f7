tq_folder(protocols)
