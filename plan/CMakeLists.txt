tq_folder(plan)
