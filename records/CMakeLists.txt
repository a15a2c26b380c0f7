tq_folder(records)
